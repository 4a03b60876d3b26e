// Finds onnxruntime-web and calls it, through its public API alone.
(() => {
  // Types of one byte or less stay as bytes.
  const ARRAYS = {
    int8: Int8Array,
    int16: Int16Array,
    int32: Int32Array,
    int64: BigInt64Array,
    uint16: Uint16Array,
    uint32: Uint32Array,
    uint64: BigUint64Array,
    float16: Uint16Array,
    float32: Float32Array,
    float64: Float64Array,
  };

  // The runtime keeps one table of data files for all sessions, and a build that suspends cannot
  // be entered twice. So calls take turns.
  let queue = Promise.resolve();
  const inTurn = (call) => {
    const result = queue.then(call).catch((error) => {
      // A C++ exception can surface as a bare number.
      throw error instanceof Error ? error : new Error(String(error?.message ?? error));
    });
    // Holding the result here would keep the last outputs alive.
    queue = result.then(
      () => {},
      () => {},
    );
    return result;
  };

  class Session {
    #ort;
    #session;

    constructor(ort) {
      this.#ort = ort;
    }

    load(stub, files, options) {
      const externalData = files.map(([path, data]) => ({ path, data }));
      return inTurn(async () => {
        this.#session = await this.#ort.InferenceSession.create(stub, { ...options, externalData });
        return this.#session.inputNames;
      });
    }

    // Resolves to the outputs' types and shapes as JSON, followed by the data of each.
    run(request, data, options) {
      const [names, inputs] = JSON.parse(request);
      return inTurn(async () => {
        const feeds = inputs.map(([name, type, dims], at) => {
          const values = ARRAYS[type] ? new ARRAYS[type](data[at].buffer) : data[at];
          return [name, new this.#ort.Tensor(type, values, dims)];
        });
        const results = await this.#session.run(Object.fromEntries(feeds), names, options ?? {});
        const tensors = names.map((name) => results[name]);
        const outputs = [JSON.stringify(tensors.map(({ type, dims }) => [type, dims]))];
        for (const tensor of tensors) outputs.push(plain(await tensor.getData(true)));
        return outputs;
      });
    }

    // Takes its turn too, so it releases a session that was still loading or running.
    close() {
      inTurn(() => this.#session?.release());
    }
  }

  const plain = (data) =>
    Array.isArray(data) ? data : new Uint8Array(data.buffer, data.byteOffset, data.byteLength);

  // The smallest build that has the providers asked for.
  const buildFor = ({ executionProviders = [] }) => {
    const names = executionProviders.map((provider) => provider.name ?? provider);
    if (names.includes("webgl")) return "ort.all.bundle.min.mjs";
    const onCpu = names.every((name) => name === "wasm" || name === "cpu");
    return `ort.${onCpu ? "wasm" : "webgpu"}.bundle.min.mjs`;
  };

  // Node would look beside Pyodide, which need not be in the project.
  const importInNode = async (specifier) => {
    const { createRequire } = await import("node:module");
    const { pathToFileURL } = await import("node:url");
    const here = pathToFileURL(`${process.cwd()}/`);
    if (specifier) return import(new URL(specifier, here).href);
    return import("onnxruntime-web").catch(() => createRequire(here)("onnxruntime-web"));
  };

  const find = async (given, options, pageUrl, cdn) => {
    if (given?.InferenceSession) return given;
    if (!given && globalThis.ort?.InferenceSession) return globalThis.ort;
    if (!pageUrl) return importInNode(given?.endsWith("/") ? `${given}ort.node.min.mjs` : given);
    const importFrom = (url) =>
      import(new URL(url.endsWith("/") ? url + buildFor(options) : url, pageUrl).href);
    // The bare name resolves if the page has an import map.
    return given ? importFrom(given) : import("onnxruntime-web").catch(() => importFrom(cdn));
  };

  // The runtime has no call that only fetches and compiles its WebAssembly. A first session does.
  const warm = new WeakSet();
  const warmUp = (ort, model, { executionProviders }) =>
    inTurn(async () => {
      if (warm.has(ort)) return;
      await (await ort.InferenceSession.create(model, { executionProviders })).release();
      warm.add(ort);
    });

  return {
    find,
    warmUp,
    session: (ort) => new Session(ort),
    sessionOptions: (options, executionProviders) =>
      executionProviders ? { ...options, executionProviders } : { ...options },
  };
})();
