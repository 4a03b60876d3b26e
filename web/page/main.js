// Opens what the user asks for, and keeps the page's link and state in step with it.

import { ByteMap } from "./byte-map.js";
import { showDetail } from "./detail.js";
import { byId, el, onSubmit, problemCard } from "./dom.js";
import { onFiles } from "./files.js";
import { showOverview } from "./overview.js";
import { python } from "./python.js";
import { prepareRun } from "./run.js";
import { prepareSave } from "./save.js";
import { TensorTable } from "./table.js";
import { showTab } from "./tabs.js";
import { cancel, cancelAll, perform } from "./tasks.js";
import { prepareVerify } from "./verify.js";

const TITLE = document.title;
const REFUSALS = ["TransportError", "MissingDataError"];

const byteMap = new ByteMap(select);
const table = new TensorTable(select);
/** The latest attempt to open a model: what it was given, and the model once it is open. */
let current = null;

function select(tensor) {
  if (tensor) showTab("tensors");
  table.select(tensor);
  byteMap.select(tensor);
  showDetail(tensor);
}

/** `request` holds an `address` and perhaps a `token`, or promised `files` and perhaps a `name`. */
function open(request, { isRestart = false } = {}) {
  const attempt = { request };
  current = attempt;
  cancelAll();
  select(undefined);
  byteMap.clear();
  byId("address").value = request.address ?? "";
  showHeading("Opening…", "");
  setState("opening");

  perform("Opening", byId("outcome"), async (call) => {
    try {
      const model = request.files
        ? await call("open_files", { ...request, files: await request.files })
        : await call("open_address", request);
      if (model.choices) return chooser(request, model.choices);
      attempt.model = model;
      showModel(request, model, isRestart);
      return null;
    } catch (problem) {
      if (!request.address || !REFUSALS.includes(problem.kind)) throw problem;
      return [problemCard(problem), tokenForm(request)];
    } finally {
      if (attempt === current && !attempt.model) {
        setState("welcome");
        if (linked() !== request.address) setLink(undefined);
      }
    }
  });
}

function showModel({ address }, model, isRestart) {
  const { link } = model;
  const caveat = link === address ? "" : " (the page's link leaves out the query and any login)";
  showHeading(model.name, link ? link + caveat : "From your computer. Nothing is uploaded.");
  document.title = `${model.name} · onnxfs`;
  setLink(link, { replace: address === linked() });
  setState("open");
  showOverview(model);
  byteMap.setTensors(model.tensors);
  table.show(model.tensors);
  prepareVerify(model);
  // What was typed for the run that had to be stopped is worth keeping.
  if (isRestart) return;
  prepareRun(model);
  prepareSave(model);
  showTab("tensors");
}

function showHeading(name, origin) {
  byId("model-name").textContent = name;
  byId("model-origin").textContent = origin;
}

function setState(state) {
  document.body.dataset.state = state;
  if (state !== "open") document.title = TITLE;
}

function chooser(request, names) {
  const choice = (name) => el("button", { onclick: () => open({ ...request, name }) }, name);
  return el("div.notice.choices", el("strong", "Which model?"), names.map(choice));
}

/** The token goes with this one address, so no later link or address can be sent it. */
function tokenForm({ address }) {
  const token = el("input", { type: "password", required: true, autocomplete: "off" });
  const label = el("label", "Private model? Access token", token);
  const form = el("form.notice.token", label, el("button", "Try again"));
  onSubmit(form, () => open({ address, token: token.value.trim() }));
  return form;
}

// The address follows the #, which browsers do not send to the page's host.
const linked = () => new URLSearchParams(location.hash.slice(1)).get("model") ?? undefined;

function setLink(address, { replace = false } = {}) {
  if (address === linked()) return;
  const readable = (text) => encodeURIComponent(text).replace(/%2F|%3A|%40/g, decodeURIComponent);
  const url = address ? `#model=${readable(address)}` : location.pathname;
  history[replace ? "replaceState" : "pushState"](null, "", url);
}

function followLink() {
  const address = linked();
  if (address) return open({ address });
  current = null;
  cancel(byId("outcome"));
  cancelAll();
  byId("address").value = "";
  setState("welcome");
}

function press(event) {
  const isTyping = event.target.matches("input, textarea, select");
  if (event.key === "Escape" && !cancelAll()) select(undefined);
  if (event.key === "/" && !isTyping && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    showTab("tensors");
    byId(current?.model ? "search" : "address").focus();
  }
}

python.on("traffic", (traffic) => byteMap.update(traffic));
python.on("ready", () => document.body.classList.add("ready"));
python.on("crash", (problem) => {
  document.body.classList.add("crashed");
  byId("outcome").replaceChildren(problemCard(problem));
});
python.on("restart", () => {
  document.body.classList.remove("ready");
  const isUnderway = document.body.dataset.state !== "welcome";
  if (isUnderway) open(current.request, { isRestart: Boolean(current.model) });
});

onSubmit(byId("address-form"), () => open({ address: byId("address").value.trim() }));
onFiles((files) => open({ files }));
byId("close-detail").onclick = () => {
  select(undefined);
  byId("grid").focus();
};
for (const anchor of document.querySelectorAll("a[href^='#']")) {
  // A link to where the page already is changes no hash, but should work all the same.
  anchor.onclick = () => {
    if (anchor.hash === location.hash) followLink();
  };
}
document.onkeydown = press;
window.onhashchange = followLink;
followLink();
