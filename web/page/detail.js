// The panel for one tensor: where it lies, its values, and the nodes that read it.

import { byId, el, typeBadge } from "./dom.js";
import { bytes, count } from "./format.js";
import { readers } from "./graph.js";
import { cancel, perform } from "./tasks.js";
import { TensorView } from "./tensor-view.js";

const view = new TensorView(byId("summary"), byId("slice"), byId("values"));

export function showDetail(tensor) {
  byId("detail").classList.toggle("open", Boolean(tensor));
  view.clear();
  cancel(byId("readers"));
  if (!tensor) return;

  const { key, dtype, shape, location, offset } = tensor;
  const where = offset === undefined ? "Encoded" : `At byte ${count(offset)}`;
  byId("detail-name").textContent = key;
  byId("detail-type").replaceChildren(typeBadge(dtype), ` ${shape} · ${bytes(tensor.bytes)}`);
  byId("detail-place").textContent = `${where} in ${location ?? "the model file"}`;
  if (tensor.isValue) {
    perform("Finding nodes", byId("readers"), async (call) => [
      el("h3", "Read by"),
      ...readers(await call("around", { value: key }), key),
    ]);
  }
  view.show(tensor, `Reading ${bytes(tensor.bytes)}`);
}
