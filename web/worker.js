// Python runs here, so that the page stays responsive while it starts, reads and runs.

import { loadPyodide } from "./pyodide/pyodide.mjs";

const SMALL_FILE = 2 ** 20;

const locate = (path) => new URL(path, import.meta.url).href;
const post = (message) => postMessage(message.toJs({ create_pyproxies: false }));
const loadOrt = () => import("./ort/ort.wasm.bundle.min.mjs");

async function download(path) {
  const response = await fetch(locate(path));
  if (!response.ok) throw new Error(`${path} gave HTTP ${response.status}.`);
  return response;
}

/** The library warns of a host without ranges only once the download is over. */
function reportWholeDownloads() {
  const plainFetch = fetch;
  self.fetch = async (...request) => {
    const response = await plainFetch(...request);
    const isLong = Number(response.headers.get("content-length") ?? Infinity) > SMALL_FILE;
    const isModel = /^https?:/.test(response.url) && !response.url.startsWith(locate("ort/"));
    if (response.status === 200 && isLong && isModel) postMessage({ isWholeDownload: true });
    return response;
  };
}

async function start() {
  const { wheel } = await (await download("wheel/manifest.json")).json();
  const [pyodide, explorer] = await Promise.all([
    loadPyodide({ packages: ["numpy", "micropip"] }),
    download("explorer.zip").then((response) => response.arrayBuffer()),
  ]);
  await pyodide.pyimport("micropip").install(locate(`wheel/${wheel}`));
  pyodide.unpackArchive(explorer, "zip");
  const service = pyodide.pyimport("explorer").Service(post, loadOrt);
  reportWholeDownloads();

  self.onmessage = ({ data: { call, method, args } }) => {
    if (!method) return service.cancel(call);
    const pyArgs = pyodide.toPy(args);
    service.start(call, method, pyArgs);
    pyArgs.destroy();
  };
}

start().then(() => postMessage({ isReady: true }), reportError);
