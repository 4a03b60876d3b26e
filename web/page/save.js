// Writes a copy of the model, and offers its files for download.

import { byId, el, onSubmit } from "./dom.js";
import { bytes } from "./format.js";
import { cancel, perform } from "./tasks.js";

const offered = [];

export function prepareSave(model) {
  const form = byId("save-form");
  withdraw();
  form.elements.file.value = model.name;
  onSubmit(form, () => {
    withdraw();
    perform("Saving", byId("downloads"), async (call) => {
      const { file, layout } = form.elements;
      const files = await call("save", { name: file.value, embed: layout.value === "embedded" });
      const advice = files.length > 1 ? " Keep its files in one folder, under these names." : "";
      return [el("p.notice.good", `The copy is ready.${advice}`), ...files.map(offer)];
    });
  });
}

function offer([name, blob]) {
  const href = URL.createObjectURL(blob);
  offered.push(href);
  const size = el("small.muted", bytes(blob.size));
  return el("a.download", { href, download: name }, el("code", name), size, "Download");
}

/** A blob lives for as long as its URL does. */
function withdraw() {
  cancel(byId("downloads"));
  for (const href of offered.splice(0)) URL.revokeObjectURL(href);
}
