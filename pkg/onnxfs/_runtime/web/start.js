// Finds onnxruntime-web's files, and makes running modules of them.
export default (() => {
  const PACKAGE = "onnxruntime-web";
  const MOST_THREADS = 4;
  const WORKER_START_MS = 15_000;

  const inNode = Boolean(globalThis.process?.versions?.node) && !globalThis.location;

  // The URL of a build: the one given, one in a given folder, or the installed one.
  const locate = async (given, build, pageUrl, cdn, pyodideFolder) => {
    if (!inNode) {
      const url = given || fromImportMap() || cdn;
      return new URL(url.endsWith("/") ? url + build : url, pageUrl).href;
    }
    const { createRequire } = await import("node:module");
    const { pathToFileURL } = await import("node:url");
    const here = pathToFileURL(`${process.cwd()}/`);
    const file = "ort.node.min.mjs";
    if (given) return new URL(given.endsWith("/") ? given + file : given, here).href;
    // Pyodide need not be in the project, nor the project in the working directory.
    const paths = [pyodideFolder, process.cwd(), process.argv[1]].filter(Boolean);
    return new URL(file, pathToFileURL(createRequire(here).resolve(PACKAGE, { paths }))).href;
  };

  const fromImportMap = () =>
    Array.from(globalThis.document?.querySelectorAll("script[type=importmap]") ?? [])
      .map((script) => JSON.parse(script.textContent).imports?.[PACKAGE])
      .find(Boolean);

  const respond = async (url) => {
    const response = await fetch(url);
    if (!response.ok) throw new TypeError(`status ${response.status}`);
    return response;
  };

  const bytesAt = async (url) =>
    inNode
      ? (await import("node:fs/promises")).readFile(new URL(url))
      : (await respond(url)).arrayBuffer();

  // From here on a file is its URL, with its `bytes` if Python has fetched them.

  // Each build starts with a comment that names its release.
  const releaseOf = async (url, bytes) => {
    const start = new TextDecoder().decode((bytes ?? (await bytesAt(url))).slice(0, 200));
    return start.match(/ONNX Runtime Web v(\S+)/)?.[1];
  };

  const compile = async (url, bytes) => {
    if (bytes || inNode) return WebAssembly.compile(bytes ?? (await bytesAt(url)));
    const response = await respond(url);
    return response.headers.get("Content-Type") === "application/wasm"
      ? WebAssembly.compileStreaming(response)
      : WebAssembly.compile(await response.arrayBuffer());
  };

  const localUrl = (bytes) => URL.createObjectURL(new Blob([bytes], { type: "text/javascript" }));

  // Workers must come from this origin, so a script from another is copied to a blob: URL.
  // A content security policy may forbid that, and then the script runs without them.
  const importScript = async (url, bytes, threads) => {
    const isForeign = !inNode && new URL(url).origin !== globalThis.origin;
    if (!bytes && !(isForeign && threads > 1)) return [await import(url), threads];
    const copy = localUrl(bytes ?? (await bytesAt(url)));
    try {
      return [await import(copy), threads];
    } catch {
      return [await import(url), isForeign ? 1 : threads];
    }
  };

  const threadsFor = async (wanted) => {
    // Node's workers inherit its flags, and refuse a file when they have this one.
    const canHaveWorkers = inNode
      ? !process.execArgv.some((flag) => flag.startsWith("--input-type"))
      : globalThis.crossOriginIsolated && globalThis.Worker;
    if (!canHaveWorkers) return 1;
    const cores = inNode
      ? (await import("node:os")).availableParallelism()
      : navigator.hardwareConcurrency;
    // Half, as the public API takes: the threads spin, and stall a run if one has no core.
    return wanted || Math.min(MOST_THREADS, Math.ceil((cores || 1) / 2));
  };

  const instantiate = (factory, compiled, numThreads) =>
    new Promise((resolve, reject) => {
      const instantiateWasm = (imports, receive) =>
        WebAssembly.instantiate(compiled, imports).then((made) => receive(made, compiled), reject);
      factory({ numThreads, instantiateWasm }).then(resolve, reject);
    });

  // The module waits for ever for a worker that the browser refuses to start.
  const instantiateInTime = async (factory, compiled, threads) => {
    let timer;
    const late = new Promise((resolve) => {
      timer = setTimeout(resolve, WORKER_START_MS);
    });
    const started = instantiate(factory, compiled, threads);
    const wasm = await Promise.race(
      threads > 1 ? [started.catch(() => {}), late] : [started],
    ).finally(() => clearTimeout(timer));
    return wasm ?? instantiate(factory, compiled, 1);
  };

  const makeModule = async (scriptUrl, wasmUrl, wanted, scriptBytes, wasmBytes) => {
    const [[script, threads], compiled] = await Promise.all([
      threadsFor(wanted).then((count) => importScript(scriptUrl, scriptBytes, count)),
      compile(wasmUrl, wasmBytes),
    ]);
    const wasm = await instantiateInTime(script.default, compiled, threads);
    const WARNING = 2;
    if (wasm._OrtInit(wasm.numThreads, WARNING) !== 0) throw new Error("it did not initialize");
    return wasm;
  };

  const importApi = async (url, bytes, wasmUrl, wasmBytes) => {
    if (!bytes) return import(url);
    const [ort] = await importScript(url, bytes, 1);
    Object.assign(ort.env.wasm, { wasmBinary: wasmBytes, wasmPaths: { wasm: wasmUrl } });
    return ort;
  };

  // Callers that overlap share one attempt, and a failed one may be made again.
  const once = (make) => {
    const attempts = new Map();
    return (url, ...rest) => {
      if (!attempts.has(url)) {
        attempts.set(url, make(url, ...rest));
        attempts.get(url).catch(() => attempts.delete(url));
      }
      return attempts.get(url);
    };
  };

  return { locate, releaseOf, makeModule: once(makeModule), importApi: once(importApi) };
})();
