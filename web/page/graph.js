// Walks the graph one value at a time: the node that makes it, and those that read it.

import { byId, el, onSubmit, reveal } from "./dom.js";
import { offer, withdraw } from "./downloads.js";
import { count } from "./format.js";
import { runUntil } from "./run.js";
import { showTab } from "./tabs.js";
import { cancel, perform } from "./tasks.js";

/** The model's stored values by name, and what shows one. */
let tensors = new Map();
let showTensor;

export function prepareGraph(model, onPick) {
  tensors = new Map(model.tensors.map((tensor) => [tensor.key, tensor]));
  showTensor = onPick;
  cancel(byId("neighbours"));
  withdraw(byId("part"));
  byId("value").value = (model.outputs[0] ?? model.inputs[0])?.name ?? "";
}

export function readers({ readers: nodes, unlisted }, value) {
  if (!nodes.length) return [el("p.muted", "No node.")];
  const more = unlisted > 0 && el("p.muted", `And ${count(unlisted)} more.`);
  return [...nodes.map((node) => nodeCard(node, value)), more];
}

async function walkTo(value) {
  showTab("graph");
  byId("value").value = value;
  withdraw(byId("part"));
  await perform("Finding nodes", byId("neighbours"), async (call) => {
    const around = await call("around", { value });
    const origin = tensors.has(value) ? "Stored in the model." : "An input of the model.";
    return [
      el("h3", "Made by"),
      around.source ? nodeCard(around.source, value) : el("p.muted", origin),
      el("div.current", el("code.name", value), actions(value, around.source)),
      el("h3", "Read by"),
      ...readers(around, value),
    ];
  });
}

function actions(value, source) {
  const button = (label, onclick) => el("button", { onclick }, label);
  return [
    tensors.has(value) && button("Show its values", () => showTensor(tensors.get(value))),
    source && button("Run up to here", () => runUntil(value)),
    source && button("Save up to here", () => savePart(value)),
  ];
}

async function savePart(value) {
  withdraw(byId("part"));
  await perform("Saving", byId("part"), async (call) => [
    el("p.notice.good", "A model of only what this value needs is ready."),
    offer(byId("part"), await call("save_part", { value })),
  ]);
  reveal(byId("part"));
}

function nodeCard({ operator, name, inputs, outputs, attributes }, current) {
  const link = (value) =>
    el("button.link", { ariaCurrent: value === current, onclick: () => walkTo(value) }, value);
  const links = (label, values) =>
    values.length > 0 && el("div.links", el("span.muted", label), el("div", values.map(link)));
  return el(
    "div.node",
    { role: "group", ariaLabel: operator },
    el("p", el("strong", operator), " ", el("code.muted", name)),
    attributes.length > 0 && el("code.muted", attributes.join(" ")),
    links("in", inputs),
    links("out", outputs),
  );
}

onSubmit(byId("value-form"), () => walkTo(byId("value").value));
byId("graph-tab").addEventListener("click", () => {
  if (!byId("neighbours").hasChildNodes() && byId("value").value) walkTo(byId("value").value);
});
