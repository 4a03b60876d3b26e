// One Pyodide, on whichever thread imports this module.

const fromRoot = (path) => new URL(`../../../${path}`, import.meta.url).href;

export const interpreter = { boot, execute };

let bridge;

// The two forms of `importScript` that docs/browser.md gives.
const IMPORTERS = {
  blob: (url) => import(url),
  served: (_url, path) => import(fromRoot(`pkg/onnxfs/${path}`)),
};

globalThis.violations = [];
addEventListener("securitypolicyviolation", ({ blockedURI }) => violations.push(blockedURI));

async function boot({ onnx = false, jspi = true, byob = true, wheel = true, importer }) {
  if (!jspi) removeJspi();
  if (!byob) removeByobReaders();
  const { loadPyodide } = await import(fromRoot("build/pyodide/pyodide.mjs"));
  const pyodide = await loadPyodide();
  if (importer) pyodide.registerJsModule("onnxfs_host", { importScript: IMPORTERS[importer] });
  const packages = onnx ? ["numpy", "onnx"] : ["numpy"];
  if (wheel) {
    const manifest = await (await fetch(fromRoot("build/wheel/manifest.json"))).json();
    packages.push(fromRoot(`build/wheel/${manifest.wheel}`));
  }
  const errors = [];
  await pyodide.loadPackage(packages, {
    messageCallback() {},
    errorCallback: (message) => errors.push(message),
  });
  if (errors.length) throw new Error(errors.join("\n"));

  const source = await (await fetch(new URL("bridge.py", import.meta.url))).text();
  pyodide.FS.writeFile("harness_bridge.py", source);
  bridge = pyodide.pyimport("harness_bridge");
  bridge.import_from(fromRoot(""));
}

/** Plain data reaches Python as Python values; anything else, such as a File, as a proxy. */
async function execute(action, text, args) {
  const entries = Object.entries(args);
  const plain = Object.fromEntries(entries.filter(([, value]) => isPlain(value)));
  const proxied = entries.filter(([, value]) => !isPlain(value));
  return JSON.parse(await bridge.execute(action, text, JSON.stringify(plain), proxied));
}

function isPlain(value) {
  if (value === null || typeof value !== "object") return typeof value !== "function";
  const isContainer = Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype;
  return isContainer && Object.values(value).every(isPlain);
}

function removeJspi() {
  for (const name of ["Suspending", "promising", "Suspender"]) delete WebAssembly[name];
}

function removeByobReaders() {
  delete globalThis.ReadableStreamBYOBReader;
  const { getReader } = ReadableStream.prototype;
  ReadableStream.prototype.getReader = function (options) {
    if (options?.mode === "byob") throw new TypeError("this stream has no BYOB reader");
    return getReader.call(this);
  };
}
