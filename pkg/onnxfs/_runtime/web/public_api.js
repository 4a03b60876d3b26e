// Calls onnxruntime-web through its public API alone, so it suits any release and provider.
// `cpu_module.js` has the same methods, and `engine.py` describes them.
export default (() => {
  // By ONNX's number for each.
  const TYPES = {
    1: ["float32", Float32Array],
    2: ["uint8", Uint8Array],
    3: ["int8", Int8Array],
    4: ["uint16", Uint16Array],
    5: ["int16", Int16Array],
    6: ["int32", Int32Array],
    7: ["int64", BigInt64Array],
    8: ["string"],
    9: ["bool", Uint8Array],
    10: ["float16", Uint16Array],
    11: ["float64", Float64Array],
    12: ["uint32", Uint32Array],
    13: ["uint64", BigUint64Array],
    21: ["uint4", Uint8Array],
    22: ["int4", Uint8Array],
  };
  const CODES = Object.fromEntries(Object.entries(TYPES).map(([code, [name]]) => [name, +code]));
  const typeAndShape = ({ type, dims }) => [CODES[type], dims];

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

  class Store {
    // A slot is made before its run starts, so that a cancelled caller can release it.
    slots = new Map();

    constructor(python) {
      this.python = python;
    }

    session(ort) {
      return new Session(this, ort);
    }

    describe(id) {
      return JSON.stringify(typeAndShape(this.slots.get(id).tensor));
    }

    download(id) {
      const { tensor } = this.slots.get(id);
      return tensor.location === "cpu" ? undefined : inTurn(() => tensor.getData(true));
    }

    read(id, address, size) {
      const { data } = this.slots.get(id).tensor;
      this.python.HEAPU8.set(new Uint8Array(data.buffer, data.byteOffset, size), address);
    }

    strings(id) {
      return JSON.stringify(this.slots.get(id).tensor.data);
    }

    release(id) {
      const slot = this.slots.get(id);
      if (this.slots.delete(id) && slot.tensor?.location !== "cpu") {
        inTurn(() => slot.tensor?.dispose());
      }
    }
  }

  class Session {
    #store;
    #ort;
    #session;

    constructor(store, ort) {
      this.#store = store;
      this.#ort = ort;
    }

    load(stub, files, options) {
      const externalData = files.map(([path, data]) => ({ path, data }));
      return inTurn(async () => {
        // The runtime writes into its options.
        const own = { ...options, extra: { ...options.extra }, externalData };
        this.#session = await this.#ort.InferenceSession.create(stub, own);
        // Older releases give only the names.
        const { inputNames, inputMetadata, outputNames, outputMetadata } = this.#session;
        const ends = (names, metadata) =>
          names.map((name, at) => [name, CODES[metadata?.[at].type] ?? null, null]);
        return JSON.stringify([
          ends(inputNames, inputMetadata),
          ends(outputNames, outputMetadata),
          await devices(options),
        ]);
      });
    }

    run(request, options) {
      const [feeds, names, firstId, shown] = JSON.parse(request);
      const inputs = Object.fromEntries(feeds.map((feed) => [feed[0], this.#tensor(feed)]));
      const slots = names.map(() => ({}));
      for (const [at, slot] of slots.entries()) this.#store.slots.set(firstId + at, slot);
      return inTurn(async () => {
        const results = await this.#session.run(inputs, names, options ?? {});
        for (const [at, slot] of slots.entries()) slot.tensor = results[names[at]];
        return JSON.stringify(slots.slice(0, shown).map(({ tensor }) => typeAndShape(tensor)));
      });
    }

    // Takes its turn too, so it releases a session that was still loading or running.
    close() {
      inTurn(async () => {
        const session = this.#session;
        this.#session = undefined;
        await session?.release();
      });
    }

    #tensor(feed) {
      if (feed.length === 2) return this.#store.slots.get(feed[1]).tensor;
      const [, code, dims, source, size] = feed;
      const [type, Values] = TYPES[code];
      const heap = this.#store.python.HEAPU8;
      const data = Values ? new Values(heap.slice(source, source + size).buffer) : source;
      return new this.#ort.Tensor(type, data, dims);
    }
  }

  // The runtime drops a provider whose device is missing, and does not say which it kept.
  const devices = async ({ executionProviders = [] }) => {
    const names = executionProviders.map((provider) => provider.name ?? provider);
    const { gpu, ml } = globalThis.navigator ?? {};
    const found = { webgpu: names.includes("webgpu") && (await gpu?.requestAdapter()), webnn: ml };
    return names.filter((name) => found[name] || name === "webgl");
  };

  // The runtime has no call that only fetches and compiles its WebAssembly. A first session does.
  const warm = new WeakSet();
  const warmUp = (ort, model, { executionProviders }) =>
    inTurn(async () => {
      if (warm.has(ort)) return;
      await (await ort.InferenceSession.create(model, { executionProviders })).release();
      warm.add(ort);
    });

  return { store: (python) => new Store(python), warmUp };
})();
