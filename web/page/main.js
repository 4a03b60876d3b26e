// Opens what the user asks for, and keeps the page's link and state in step with it.

import { ByteMap } from "./byte-map.js";
import { showDetail } from "./detail.js";
import { byId, el, onSubmit, problemCard, problemCards } from "./dom.js";
import { dataFor, onFiles, usedBy } from "./files.js";
import { prepareGraph } from "./graph.js";
import { linked, setLink } from "./link.js";
import { showOverview } from "./overview.js";
import { python } from "./python.js";
import { prepareRun } from "./run.js";
import { prepareSave } from "./save.js";
import { TensorTable } from "./table.js";
import { showTab } from "./tabs.js";
import { cancel, cancelAll, perform } from "./tasks.js";
import { prepareVerify } from "./verify.js";

const TITLE = document.title;
/** What a token may help with. Some hosts hide a private model behind a 404. */
const REFUSALS = ["login-needed", "login-refused", "forbidden", "not-found"];

const byteMap = new ByteMap(select);
const table = new TensorTable(select);
/** The model on the page, and the `request` that opened it. It stays until another has opened. */
let shown = null;
/** The request that is being opened. */
let pending = null;

function select(tensor) {
  if (tensor) showTab("tensors");
  table.select(tensor);
  byteMap.select(tensor);
  showDetail(tensor);
}

/**
 * `request` holds an `address` and perhaps a `token`, or `files` and perhaps the model's `name`.
 * `isSameModel` keeps the tab, and what the user has typed.
 */
function open(request, { isSameModel = false } = {}) {
  pending = request;
  cancel(byId("outcome"));
  byId("whole-download").hidden = true;
  byId("address").value = request.address ?? "";
  if (!shown) {
    byteMap.clear();
    showHeading("Opening…", "");
    setState("opening");
  }

  perform("Opening", byId("outcome"), async (call) => {
    try {
      const model = await call(request.address ? "open_address" : "open_files", request);
      if (model.choices) return chooser(request, model.choices);
      showModel(request, model, isSameModel);
      return null;
    } catch (problem) {
      if (!request.address || !REFUSALS.includes(problem.cause)) throw problem;
      return [problemCard(problem), tokenForm(request)];
    } finally {
      if (pending === request) giveUp(request);
    }
  });
}

function giveUp({ address }) {
  pending = null;
  if (shown) return setLink(shown.model.link, { replace: true });
  setState("welcome");
  if (linked() !== address) setLink(undefined);
}

function showModel(request, model, isSameModel) {
  cancelAll();
  python.call("adopt");
  pending = null;
  shown = { request, model };
  const { link } = model;
  const isWhole = link === request.address;
  const caveat = isWhole ? "" : " (the page's link leaves out the query and any login)";
  showHeading(model.name, link ? link + caveat : "From your computer. Nothing is uploaded.");
  setLink(link, { replace: request.address === linked() });
  setState("open");
  document.title = `${model.name} · onnxfs`;
  select(undefined);
  showOverview(model);
  byteMap.setTensors(model.tensors);
  table.show(model.tensors);
  prepareVerify(model, usedBy(model, request.files));
  prepareGraph(model, select);
  checkFiles();
  prepareRun(model, { keepsForm: isSameModel });
  if (isSameModel) return;
  prepareSave(model);
  showTab("tensors");
}

function checkFiles() {
  cancel(byId("file-problems"));
  // To look for a file on a host without ranges would be to download it.
  if (!byId("whole-download").hidden) return;
  perform("Looking for data files", byId("file-problems"), async (call) =>
    problemCards(await call("check_files"), 3),
  );
}

/** Data files complete the open model. Anything else is opened in its place. */
function receive(files) {
  const data = shown && dataFor(shown.model, files);
  if (!data?.size) return open({ files });
  const { request, model } = shown;
  const name = model.path && { name: model.path };
  const all = new Map([...(request.files ?? []), ...data]);
  open({ ...request, ...name, files: all }, { isSameModel: true });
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

function followLink() {
  const address = linked();
  if (address) return open({ address });
  shown = pending = null;
  cancelAll();
  cancel(byId("outcome"));
  cancel(byId("file-problems"));
  python.call("close").catch(() => {});
  byId("whole-download").hidden = true;
  byId("address").value = "";
  setState("welcome");
}

function press(event) {
  const isTyping = event.target.matches("input, textarea, select");
  // There, Escape clears the text.
  const isSearching = event.target === byId("search") && event.target.value;
  if (event.key === "Escape" && !isSearching && !cancelAll()) select(undefined);
  if (event.key === "/" && !isTyping && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    showTab("tensors");
    byId(shown ? "search" : "address").focus();
  }
}

python.on("traffic", (traffic) => byteMap.update(traffic));
python.on("ready", () => document.body.classList.add("ready"));
python.on("crash", (problem) => {
  document.body.classList.add("crashed");
  byId("outcome").replaceChildren(problemCard(problem));
});
python.on("wholeDownload", () => byId("whole-download").removeAttribute("hidden"));
python.on("restart", () => {
  document.body.classList.remove("ready");
  const [request, isSameModel] = [pending ?? shown?.request, !pending];
  shown = null;
  if (request) open(request, { isSameModel });
});

onSubmit(byId("address-form"), () => open({ address: byId("address").value.trim() }));
onFiles((files) =>
  files.then(receive, ({ message }) => {
    byId("outcome").replaceChildren(problemCard({ title: "The files cannot be read", message }));
  }),
);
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
