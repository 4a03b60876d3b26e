// Writes a copy of the model, and offers it for download.

import { byId, el, onSubmit, reveal } from "./dom.js";
import { offer, withdraw } from "./downloads.js";
import { perform } from "./tasks.js";

const form = byId("save-form");
const outlet = byId("downloads");

export function prepareSave({ name, fitsOneFile }) {
  withdraw(outlet);
  form.elements.file.value = name;
  form.elements.layout.value = fitsOneFile ? "embedded" : "external";
}

form.oninput = () => withdraw(outlet);
onSubmit(form, async () => {
  withdraw(outlet);
  await perform("Saving", outlet, async (call) => {
    const { file, layout } = form.elements;
    const copy = await call("save", { name: file.value, embed: layout.value === "embedded" });
    const advice = copy.name.endsWith(".zip") ? " Unpack it, and keep its folder together." : "";
    return [el("p.notice.good", `The copy is ready.${advice}`), offer(outlet, copy)];
  });
  reveal(outlet);
});
