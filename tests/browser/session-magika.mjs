// Prints what `session_checks.identify` gives in Node, for the path of magika's wheel, and on how
// many threads. They must not keep the process from ending.

import { loadPyodide } from "../../build/pyodide/pyodide.mjs";
import { ROOT } from "../support/site.js";

const pyodide = await loadPyodide({ env: { ONNXFS_ORT_THREADS: "2" } });
await pyodide.loadPackage("numpy", { messageCallback() {} });
pyodide.mountNodeFS(ROOT, ROOT);
pyodide.FS.chdir(ROOT);
const code = `
import json, sys
sys.path.insert(0, "pkg")
from tests.browser.session_checks import identify, threads
json.dumps([await identify(wheel), threads()])`;
const globals = pyodide.toPy({ wheel: `emfs:${process.argv[2]}` });
console.log(await pyodide.runPythonAsync(code, { globals }));
