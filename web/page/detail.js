// The panel for one tensor: where it lies, its statistics and any slice of its values.

import { heatMap, histogram } from "./charts.js";
import { byId, definitions, el, onSubmit, typeBadge } from "./dom.js";
import { bytes, count, number, percent } from "./format.js";
import { cancel, perform } from "./tasks.js";

export function showDetail(tensor) {
  byId("detail").classList.toggle("open", Boolean(tensor));
  cancel(byId("summary"));
  cancel(byId("values"));
  if (!tensor) return;

  const { key, dtype, shape, location, offset } = tensor;
  const where = offset === undefined ? "Encoded" : `At byte ${count(offset)}`;
  byId("detail-name").textContent = key;
  byId("detail-type").replaceChildren(typeBadge(dtype), ` ${shape} · ${bytes(tensor.bytes)}`);
  byId("detail-place").textContent = `${where} in ${location ?? "the model file"}`;
  byId("index").value = "";
  onSubmit(byId("slice"), () => peek(key, byId("index").value));

  perform(`Reading ${bytes(tensor.bytes)}`, byId("summary"), async (call) => {
    // The corner comes first: it is cheap, and a type that cannot be read fails here, once.
    byId("values").replaceChildren(await readValues(call, key));
    if (dtype === "string" || tensor.size < 2) return null;
    const summary = await call("summarise", { key });
    return [statistics(summary), histogram(summary), heatMap(summary)];
  });
}

function peek(key, index) {
  perform("Reading a slice", byId("values"), (call) => readValues(call, key, index));
}

async function readValues(call, key, typed) {
  const { index, text } = await call("peek", { key, index: typed });
  byId("index").value ||= index;
  return el("pre", { tabIndex: 0 }, text);
}

function statistics({ size, minimum, maximum, mean, std, zeros, nans, infinities }) {
  return definitions("statistics", [
    ["Min", number(minimum)],
    ["Mean", number(mean)],
    ["Max", number(maximum)],
    ["Std", number(std)],
    ["Zeros", percent(zeros / size)],
    [
      "NaN / Inf",
      el(nans + infinities ? "span.bad" : "span", `${count(nans)} / ${count(infinities)}`),
    ],
  ]);
}
