// The one way that text enters the page: as text nodes and properties, never as markup.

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

export function problemCard({ title, message, remedy }) {
  return el(
    "div.notice.problem",
    { role: "alert" },
    el("strong", title),
    el("p", message),
    remedy && el("p.remedy", remedy),
  );
}

export function onSubmit(form, handle) {
  form.onsubmit = (event) => {
    event.preventDefault();
    handle();
  };
}
