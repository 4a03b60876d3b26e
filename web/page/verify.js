// Checks every tensor against its file.

import { byId, el, onSubmit, problemCard } from "./dom.js";
import { count, plural } from "./format.js";
import { cancel, perform } from "./tasks.js";

const MOST_LISTED = 50;

export function prepareVerify({ tensors }) {
  cancel(byId("verdict"));
  onSubmit(byId("verify-form"), () =>
    perform("Verifying", byId("verdict"), async (call) => {
      const problems = await call("verify");
      const checked = plural(tensors.length, "tensor");
      if (!problems.length) return el("p.notice.good", `No problems in ${checked}.`);
      const unlisted = problems.length - MOST_LISTED;
      return [
        el("p.notice", `${plural(problems.length, "problem")} in ${checked}.`),
        ...problems.slice(0, MOST_LISTED).map(problemCard),
        unlisted > 0 && el("p.muted", `And ${count(unlisted)} more.`),
      ];
    }),
  );
}
