// Run pytest inside Pyodide. Arguments go to pytest, except --bare, which leaves onnx out.

import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { loadPyodide } from "../../build/pyodide/pyodide.mjs";
import { ROOT, startServer } from "./site.js";

const bare = process.argv.includes("--bare");
const args = process.argv.slice(2).filter((argument) => argument !== "--bare");

const server = await startServer();
const temp = realpathSync(mkdtempSync(join(tmpdir(), "onnxfs-pyodide-")));
process.on("exit", () => rmSync(temp, { recursive: true }));

const pyodide = await loadPyodide({
  env: {
    ONNXFS_CONTROL_URL: server.controlUrl,
    ONNXFS_STRICT: bare ? "" : (process.env.ONNXFS_STRICT ?? ""),
    TMPDIR: temp,
  },
});
// At their host paths, so that the server finds what a test writes.
for (const directory of [ROOT, temp]) pyodide.mountNodeFS(directory, directory);
pyodide.FS.chdir(ROOT);

const withOnnx = !bare && "onnx" in pyodide.lockfile.packages;
await pyodide.loadPackage(
  ["numpy", "pytest", "hypothesis", ...(withOnnx ? ["onnx", "onnx-ir"] : [])],
  {
    messageCallback() {},
  },
);

// Emscripten can neither redirect descriptors nor catch signals for pytest.
const options = ["--capture=sys", "-p", "no:faulthandler", `--basetemp=${temp}/pytest`];
// Only under runPythonAsync may the tests block on a promise.
const status = await pyodide.runPythonAsync("import pytest; int(pytest.main(args))", {
  globals: pyodide.toPy({ args: [...options, ...args] }),
});
process.exit(status);
