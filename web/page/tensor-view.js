// Statistics, charts and any slice of the values, of a stored tensor or of a run's output.

import { heatMap, histogram } from "./charts.js";
import { definitions, el, onSubmit } from "./dom.js";
import { count, number, numbersWithin, percent } from "./format.js";
import { cancel, perform } from "./tasks.js";

export class TensorView {
  /** Takes the elements that it fills: a `form` with one input, between two outlets. */
  constructor(summary, form, values) {
    this.summary = summary;
    this.form = form;
    this.values = values;
    this.index = form.querySelector("input");
  }

  static create() {
    const index = el("input", { ariaLabel: "Output values at", spellcheck: false });
    const form = el("form.slice", el("label", "Values at"), index, el("button", "Read"));
    return new TensorView(el("div.summary"), form, el("div"));
  }

  clear() {
    cancel(this.summary);
    cancel(this.values);
    this.index.value = "";
  }

  show({ key, dtype, size, dims }, label) {
    this.clear();
    onSubmit(this.form, () =>
      perform("Reading a slice", this.values, (call) => this.#read(call, key, this.index.value)),
    );
    perform(label, this.summary, async (call) => {
      // The corner comes first: it is cheap, and a tensor that cannot be read fails here, once.
      this.values.replaceChildren(await this.#read(call, key));
      if (dtype === "string" || size < 2) return null;
      const summary = await call("summarise", { key });
      return [statistics(summary), histogram(summary), heatMap(summary, dims)];
    });
  }

  async #read(call, key, typed) {
    const { index, text } = await call("peek", { key, index: typed });
    this.index.value ||= index;
    return el("pre", { tabIndex: 0 }, text);
  }
}

function statistics({ size, minimum, maximum, mean, std, zeros, nans, infinities }) {
  const within = numbersWithin(minimum, maximum);
  return definitions("statistics", [
    ["Min", within(minimum)],
    ["Mean", within(mean)],
    ["Max", within(maximum)],
    ["Std", number(std)],
    ["Zeros", percent(zeros / size)],
    [
      "NaN / Inf",
      el(nans + infinities ? "span.bad" : "span", `${count(nans)} / ${count(infinities)}`),
    ],
  ]);
}
