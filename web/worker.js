// Python runs here, so that the page stays responsive while it starts and reads.

import { loadPyodide } from "./pyodide/pyodide.mjs";

const locate = (path) => new URL(path, import.meta.url).href;
const report = (error) => postMessage({ error: error.message });

async function start() {
  const pyodide = await loadPyodide({ packages: ["micropip", "numpy"] });
  const { wheel } = await (await fetch(locate("wheel/manifest.json"))).json();
  await pyodide.pyimport("micropip").install(locate(`wheel/${wheel}`));
  pyodide.FS.writeFile("demo.py", await (await fetch(locate("demo.py"))).text());

  const demo = pyodide.pyimport("demo");
  const model = await demo.open_model(locate("models/sample.onnx"));
  self.onmessage = ({ data: name }) =>
    demo.read_tensor(model, name).then((values) => postMessage({ values }), report);
  postMessage({ tensors: JSON.parse(demo.list_tensors(model)) });
}

start().catch(report);
