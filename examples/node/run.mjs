// Open and run an ONNX model from Python, in Node:
//
//   node run.mjs WHEEL MODEL [PYODIDE_FOLDER]

import { readFileSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { loadPyodide } from "pyodide";

const [wheel, model, indexURL] = process.argv.slice(2);

const pyodide = await loadPyodide({ indexURL });
await pyodide.loadPackage("micropip", { messageCallback() {} });

pyodide.FS.writeFile(`/tmp/${basename(wheel)}`, readFileSync(wheel));
await pyodide.pyimport("micropip").install(`emfs:/tmp/${basename(wheel)}`);

// The whole folder, so that the model's data files are there too.
pyodide.mountNodeFS("/models", dirname(resolve(model)));
pyodide.globals.set("path", `/models/${basename(model)}`);

await pyodide.runPythonAsync(`
import numpy as np
import onnxfs

async with await onnxfs.open_async(path) as model, await model.session_async() as session:
    feeds = {}
    for value in model.inputs:
        shape = [size if isinstance(size, int) else 1 for size in value.shape]
        feeds[value.name] = np.ones(shape, value.dtype)
    outputs = await session.run_async(None, feeds)

for value, array in zip(model.outputs, outputs):
    print(value.name, array.shape, array.ravel()[:4].tolist())
`);
