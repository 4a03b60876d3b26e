// The form for a run's inputs, and its outputs.

import { bar, byId, el, onSubmit, valueHeading } from "./dom.js";
import { duration, number } from "./format.js";
import { cancel, perform } from "./tasks.js";

const FILLS = { random: "Random", ones: "Ones", zeros: "Zeros", typed: "Typed values" };

export function prepareRun({ inputs }) {
  const fields = inputs.map(inputField);
  byId("feeds").replaceChildren(...fields.map(({ element }) => element));
  cancel(byId("outputs"));
  onSubmit(byId("run-form"), () =>
    perform("Running", byId("outputs"), async (call) => {
      const { seconds, outputs } = await call("run", { inputs: fields.map(({ read }) => read()) });
      return [el("p.notice.good", `Ran in ${duration(seconds)}.`), ...outputs.map(outputCard)];
    }),
  );
}

function inputField(input) {
  const shape = el("input", { value: input.feed.shape, placeholder: "scalar", spellcheck: false });
  const options = Object.entries(FILLS).map(([value, label]) => new Option(label, value));
  const fill = el("select", options);
  const typed = el("textarea", {
    ariaLabel: "Typed values",
    placeholder: "1, 2, 3 to fill the shape, or [[1, 2], [3, 4]] for a shape of its own",
    hidden: true,
  });
  fill.value = input.feed.fill;
  fill.onchange = () => typed.toggleAttribute("hidden", fill.value !== "typed");
  return {
    element: el(
      "div.feed",
      { role: "group", ariaLabel: input.name },
      valueHeading(input),
      el("label", "Shape", shape),
      el("label", "Fill", fill),
      typed,
    ),
    read: () => ({ shape: shape.value, fill: fill.value, typed: typed.value }),
  };
}

function outputCard(output) {
  const largest = output.ranked[0]?.[1];
  const ranks = output.ranked.map(([position, value]) =>
    el(
      "div.tally",
      el("code", `[${position}]`),
      bar(largest > 0 ? value / largest : 0),
      number(value),
    ),
  );
  return el(
    "div.output",
    valueHeading(output),
    el("pre", { tabIndex: 0 }, output.text),
    ranks.length > 0 && el("div.ranks", el("h3", "Largest"), ranks),
  );
}
