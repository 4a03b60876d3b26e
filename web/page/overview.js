// What the model says about itself.

import { bar, byId, definitions, el, valueHeading } from "./dom.js";
import { compact, count } from "./format.js";

const FEW_VALUES = 6;
const FEW_OPERATORS = 10;

export function showOverview(model) {
  const { producer, irVersion, opsets, metadata, operators } = model;
  const nodes = operators.reduce((total, [, amount]) => total + amount, 0);
  byId("facts").replaceChildren(
    definitions("facts", [
      ["Parameters", compact(model.parameters)],
      ["Tensors", count(model.tensors.length)],
      ["Nodes", count(nodes)],
    ]),
  );

  const operator = ([name, amount]) =>
    el(
      "div.tally",
      el("span", { title: name }, name),
      bar(amount / operators[0][1]),
      count(amount),
    );
  const about = [
    ["Producer", producer || "unknown"],
    ["IR version", `${irVersion}`],
    ...opsets.map(([domain, version]) => [domain, `opset ${version}`]),
    ...metadata,
  ];
  byId("overview").replaceChildren(
    section("Inputs", folded(model.inputs.map(valueHeading), FEW_VALUES)),
    section("Outputs", folded(model.outputs.map(valueHeading), FEW_VALUES)),
    section("Operators", folded(operators.map(operator), FEW_OPERATORS)),
    section("About", definitions("about", about)),
  );
}

function section(title, content) {
  return el("section", { ariaLabel: title }, el("h3", title), content);
}

function folded(items, few) {
  if (!items.length) return el("p.muted", "None");
  if (items.length <= few + 1) return items;
  const rest = el("details", el("summary", `${count(items.length - few)} more`), items.slice(few));
  return [...items.slice(0, few), rest];
}
