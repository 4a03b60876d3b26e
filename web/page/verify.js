// Checks every tensor against its file.

import { byId, el, onSubmit, problemCards, reveal } from "./dom.js";
import { changedAmong } from "./files.js";
import { plural } from "./format.js";
import { cancel, perform } from "./tasks.js";

/** `files` are those of the user's own that the model reads, by name. */
export function prepareVerify({ tensors }, files) {
  cancel(byId("verdict"));
  onSubmit(byId("verify-form"), async () => {
    await perform("Verifying", byId("verdict"), async (call) => {
      const changed = await changedAmong(files);
      if (changed.length) return problemCards(changed.map(outdated));
      const problems = await call("verify");
      const checked = plural(tensors.length, "tensor");
      if (!problems.length) return el("p.notice.good", `No problems in ${checked}.`);
      const total = problems.reduce((sum, { others }) => sum + 1 + others, 0);
      return [
        el("p.notice", `${plural(total, "problem")} in ${checked}.`),
        ...problemCards(problems),
      ];
    });
    reveal(byId("verdict"));
  });
}

function outdated(name) {
  return {
    title: "The file has changed",
    message: `${name} has changed since you chose it, and a browser reads only what was chosen.`,
    remedy: "Choose or drop it again, and then verify.",
  };
}
