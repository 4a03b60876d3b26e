// Runs this folder's pytest suite in Pyodide. Arguments go to pytest, and its status is ours.

import { readdirSync, readFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { loadPyodide } from "pyodide";

const project = import.meta.dirname;
const wheelFolder = resolve(project, process.env.WHEELS ?? "../../build/wheel");

const pyodide = await loadPyodide({ indexURL: process.env.PYODIDE_FOLDER });
await pyodide.loadPackage("micropip", { messageCallback() {} });
pyodide.mountNodeFS("/project", project);
pyodide.FS.chdir("/project");

// A wheel on this machine has to be copied in before micropip can see it.
function installable(requirement) {
  if (!requirement.endsWith(".whl") || requirement.includes("://")) return requirement;
  pyodide.FS.writeFile(
    `/tmp/${basename(requirement)}`,
    readFileSync(resolve(project, requirement)),
  );
  return `emfs:/tmp/${basename(requirement)}`;
}

const micropip = pyodide.pyimport("micropip");
const wheel = readdirSync(wheelFolder).find((name) => /^onnxfs-.*\.whl$/.test(name));
await micropip.install(installable(join(wheelFolder, wheel)));

// This is the only wait. After it, tests open local models and run them with plain calls.
await pyodide.runPythonAsync("import onnxfs; await onnxfs.install_onnxruntime_async()");

const lines = readFileSync(join(project, "requirements.txt"), "utf8").split("\n");
const requirements = lines.map((line) => line.replace(/#.*/, "").trim()).filter(Boolean);
await micropip.install(pyodide.toPy(requirements.map(installable)));

// Emscripten can neither redirect descriptors nor catch signals for pytest.
const args = ["--capture=sys", "-p", "no:faulthandler", ...process.argv.slice(2)];
const globals = pyodide.toPy({ args });
process.exit(pyodide.runPython("import pytest; int(pytest.main(args))", { globals }));
