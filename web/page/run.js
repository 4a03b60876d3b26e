// The form for a run's inputs, and its outputs.

import { bar, byId, el, onSubmit, reveal, valueHeading } from "./dom.js";
import { offer, withdraw } from "./downloads.js";
import { duration, numbersWithin } from "./format.js";
import { showTab } from "./tabs.js";
import { perform } from "./tasks.js";
import { TensorView } from "./tensor-view.js";

const FILLS = { random: "Random", ones: "Ones", zeros: "Zeros", typed: "Typed values" };
const FEW_OUTPUTS = 3;

const outlet = byId("outputs");
let fields = [];

export function prepareRun({ inputs }, { keepsForm }) {
  withdraw(outlet);
  if (keepsForm) return;
  fields = inputs.map(inputField);
  byId("feeds").replaceChildren(...fields.map(({ element }) => element));
  byId("until").value = "";
}

export function runUntil(value) {
  byId("until").value = value;
  showTab("run");
  run();
}

async function run() {
  withdraw(outlet);
  await perform("Running", outlet, async (call) => {
    const request = { inputs: fields.map(({ read }) => read()), until: byId("until").value };
    const { seconds, outputs } = await call("run", request);
    return [el("p.notice.good", `Ran in ${duration(seconds)}.`), ...outputs.map(outputCard)];
  });
  reveal(outlet);
}

/** Give each dimension that another input shares with this one the size that it has here. */
function keepInStep(edited) {
  const sizesOf = ({ shape }) => shape.value.match(/\d+/g) ?? [];
  const sizes = sizesOf(edited);
  if (sizes.length !== edited.names.length) return;
  for (const field of fields.filter((other) => other !== edited)) {
    const shared = (size, axis) =>
      (field.names[axis] && sizes[edited.names.indexOf(field.names[axis])]) || size;
    field.shape.value = sizesOf(field).map(shared).join(", ");
  }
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
  const field = {
    shape,
    names: input.feed.names,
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
  shape.oninput = () => keepInStep(field);
  return field;
}

/** An output is looked at only once its card is open, since a decoder has dozens. */
function outputCard(output, key) {
  const view = TensorView.create();
  const file = el("div");
  const save = () =>
    perform("Saving", file, async (call) => {
      const link = offer(outlet, await call("save_output", { key }));
      link.click();
      return link;
    });
  file.append(el("button", { onclick: save }, "Download as .npy"));
  const card = el(
    "details.output",
    { open: key < FEW_OUTPUTS },
    el("summary", valueHeading(output)),
    el("div", ranks(output.ranked), view.form, view.values, file, view.summary),
  );
  card.addEventListener("toggle", () => view.show({ ...output, key }, "Reading"), { once: true });
  return card;
}

function ranks(ranked) {
  if (!ranked.length) return null;
  const largest = ranked[0][1];
  const number = numbersWithin(ranked.at(-1)[1], largest);
  const tally = ([position, value]) =>
    el(
      "div.tally",
      el("code", `[${position}]`),
      bar(largest > 0 ? value / largest : 0),
      number(value),
    );
  return el("div.ranks", el("h3", "Largest"), ranked.map(tally));
}

onSubmit(byId("run-form"), run);
