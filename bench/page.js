// What someone would write by hand in JavaScript, for Python to time beside onnxfs.

const ORT = new URL("../node_modules/onnxruntime-web/dist/ort.wasm.min.mjs", import.meta.url);

export async function install() {
  // onnxfs finds the same module here, so both sides start the same build.
  globalThis.ort = await import(globalThis.location ? ORT.href : "onnxruntime-web");
  globalThis.bench = { drain, keep, firstOutput };
}

async function drain(url) {
  const reader = (await fetch(url, { cache: "no-store" })).body.getReader();
  while (!(await reader.read()).done);
}

async function keep(url) {
  return (await fetch(url, { cache: "no-store" })).arrayBuffer();
}

async function firstOutput(model, ...dataFiles) {
  const externalData = dataFiles.map((data) => ({ path: data.split("/").pop(), data }));
  const session = await ort.InferenceSession.create(model, { externalData });
  const tokens = new ort.Tensor("int64", new BigInt64Array(8).fill(1n), [1, 8]);
  return session.run(Object.fromEntries(session.inputNames.map((name) => [name, tokens])));
}
