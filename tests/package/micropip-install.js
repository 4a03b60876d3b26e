// Install a wheel into a fresh Pyodide, read a model, and print what that took.

const [pyodidePath, wheel, model] = process.argv.slice(2);
const { loadPyodide } = await import(pyodidePath);
const pyodide = await loadPyodide({ packages: ["micropip", "numpy"] });
await pyodide.pyimport("micropip").install(wheel);
const weights = await pyodide.pyimport("onnxfs").load_weights_async(model);
const installed = [...pyodide.runPython("import micropip; sorted(micropip.list())")];
console.log(JSON.stringify({ installed, weights: [...weights] }));
process.exit();
