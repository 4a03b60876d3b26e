// Python runs here, so that the page stays responsive while it starts, reads and runs.

import { loadPyodide } from "./pyodide/pyodide.mjs";

const locate = (path) => new URL(path, import.meta.url).href;
const post = (message) => postMessage(message.toJs({ create_pyproxies: false }));
const loadOrt = () => import("./ort/ort.wasm.bundle.min.mjs");

async function download(path) {
  const response = await fetch(locate(path));
  if (!response.ok) throw new Error(`${path} gave HTTP ${response.status}.`);
  return response;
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

  self.onmessage = ({ data: { call, method, args } }) => {
    if (!method) return service.cancel(call);
    const pyArgs = pyodide.toPy(args);
    service.start(call, method, pyArgs);
    pyArgs.destroy();
  };
}

start().then(() => postMessage({ isReady: true }), reportError);
