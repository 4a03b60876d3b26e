// The one way that text enters the page: as text nodes and properties, never as markup.

import { count } from "./format.js";

export const byId = (id) => document.getElementById(id);

/** `el("span.badge", { title }, "text", child)`. The properties may be left out. */
export function el(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  if (content[0]?.constructor === Object) Object.assign(element, content.shift());
  element.append(...content.flat().filter(Boolean));
  return element;
}

/** A bar that fills `share` of its track. */
export function bar(share, properties = {}) {
  const element = el("span.bar", properties);
  element.style.setProperty("--share", share);
  return element;
}

export function definitions(className, pairs) {
  const entries = pairs.map(([term, text]) => el("div", el("dt", term), el("dd", text)));
  return el(`dl.${className}`, entries);
}

/** The name, type and shape of an input or output. */
export function valueHeading({ name, dtype, shape }) {
  return el("div.value", el("code.name", name), el("span.muted", typeBadge(dtype), " ", shape));
}

export function typeBadge(dtype) {
  return el(dtype.includes("float") ? "span.badge" : "span.badge.discrete", dtype);
}

export function problemCard({ title, message, remedy, others }) {
  return el(
    "div.notice.problem",
    { role: "alert" },
    el("strong", title),
    el("p", message),
    others > 0 && el("p", `The same goes for ${count(others)} more.`),
    remedy && el("p.remedy", remedy),
  );
}

export function problemCards(problems, most = 50) {
  const unlisted = problems.length - most;
  const more = unlisted > 0 && el("p.muted", `And ${count(unlisted)} more.`);
  return [...problems.slice(0, most).map(problemCard), more];
}

/** On a narrow screen a result lies below its form, out of sight. */
export function reveal(outlet) {
  const first = outlet.firstElementChild;
  if (first?.getBoundingClientRect().top > innerHeight * 0.75) first.scrollIntoView();
}

export function onSubmit(form, handle) {
  form.onsubmit = (event) => {
    event.preventDefault();
    handle();
  };
}
