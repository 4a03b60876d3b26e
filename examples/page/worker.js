// Runs search.py, off the page's thread.

const PYODIDE = "https://cdn.jsdelivr.net/pyodide/v314.0.8/full/";
const WHEEL = "onnxfs-0.1.0-py3-none-any.whl";
// To use hosts of your own, set HF_ENDPOINT or ONNXFS_ORT_URL here.
const ENVIRONMENT = {};

const showProgress = (text, fraction) => postMessage({ text, fraction });
const showOutcome = (text) => postMessage({ text, isIdle: true });
// The last line of a Python traceback is the error itself.
const showError = (error) => showOutcome(error.message.trim().split("\n").at(-1));

async function start() {
  const { loadPyodide } = await import(`${PYODIDE}pyodide.mjs`);
  const pyodide = await loadPyodide({ packages: ["micropip", "numpy"], env: ENVIRONMENT });
  await pyodide.pyimport("micropip").install(new URL(WHEEL, location.href).href);
  pyodide.FS.writeFile("search.py", await (await fetch("search.py")).text());
  return pyodide.pyimport("search").load(showProgress);
}

const started = start();
let needsSaving = true;

async function save(searcher) {
  needsSaving = false;
  try {
    await searcher.save_for_offline();
    showOutcome("Saved for offline visits");
  } catch (error) {
    needsSaving = true;
    showError(error);
  }
}

async function answer({ query, sentences }) {
  const searcher = await started;
  postMessage({ matches: JSON.parse(await searcher.search(query, sentences)) });
  // After the first answer and not awaited, so that no search waits for it.
  if (needsSaving) save(searcher);
}

let queue = Promise.resolve();
self.onmessage = ({ data }) => {
  queue = queue.then(() => answer(data)).catch(showError);
};
