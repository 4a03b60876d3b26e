// Long work: its progress bar, its Cancel button, and where its outcome goes.

import { byId, el, problemCard } from "./dom.js";
import { python } from "./python.js";

/** The controller of the task that will fill each element. */
const running = new Map();

/**
 * Fill `outlet` with what `work(call)` gives, or with the reason why it gave nothing.
 * A newer task for the same outlet takes the place of an older one.
 */
export async function perform(label, outlet, work) {
  cancel(outlet);
  const controller = new AbortController();
  const { signal } = controller;
  const row = el(
    "div.task",
    el("span", label),
    el("progress", { ariaLabel: label }),
    el("button", { onclick: () => controller.abort() }, "Cancel"),
  );
  running.set(outlet, controller);
  byId("tasks").append(row);
  outlet.ariaBusy = "true";

  const content = await work((method, args) => python.call(method, args, signal)).catch(
    (problem) => (problem === signal.reason ? el("p.notice", "Cancelled.") : problemCard(problem)),
  );
  row.remove();
  if (running.get(outlet) !== controller) return;
  running.delete(outlet);
  outlet.ariaBusy = "false";
  outlet.replaceChildren(...[content].flat().filter(Boolean));
}

/** Stop the task for this outlet, and leave no trace of it there. */
export function cancel(outlet) {
  running.get(outlet)?.abort();
  running.delete(outlet);
  outlet.ariaBusy = "false";
  outlet.replaceChildren();
}

/** Whether there was anything to cancel. */
export function cancelAll() {
  for (const controller of running.values()) controller.abort();
  return running.size > 0;
}

python.on("traffic", ({ share }) => {
  for (const progress of byId("tasks").querySelectorAll("progress")) {
    if (share === undefined) progress.removeAttribute("value");
    else progress.value = share;
  }
});
