// Links to files that Python has written. A blob lives for as long as its URL does.

import { el } from "./dom.js";
import { bytes } from "./format.js";
import { cancel } from "./tasks.js";

/** The URLs that are on offer in each element. */
const offered = new WeakMap();

export function offer(outlet, { name, blob }) {
  const href = URL.createObjectURL(blob);
  offered.set(outlet, [...(offered.get(outlet) ?? []), href]);
  const size = el("small.muted", bytes(blob.size));
  return el("a.download", { href, download: name }, el("code", name), size, "Download");
}

export function withdraw(outlet) {
  cancel(outlet);
  for (const href of offered.get(outlet) ?? []) URL.revokeObjectURL(href);
  offered.delete(outlet);
}
