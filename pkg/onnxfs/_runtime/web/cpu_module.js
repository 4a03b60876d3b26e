// Calls onnxruntime-web's CPU module directly. Its functions return at once, and a tensor can stay
// in its heap from one run to the next. They are not a public interface: `start.py` lets only
// tested releases in here. `public_api.js` has the same methods, and `engine.py` describes them.
export default (() => {
  const WORD = 4;
  const STRING = 8;
  const ON_THE_CPU = 1;
  const WARNING = 2;
  const LEVELS = { disabled: 0, basic: 1, extended: 2, layout: 3, all: 99 };
  // The runtime numbers float8e8m0, uint2 and int2 in another order than ONNX does.
  const FROM_ONNX = { 24: 26, 25: 24, 26: 25 };
  const TO_ONNX = { 26: 24, 24: 25, 25: 26 };

  // One instance of the module, and the tensors that Python holds in it.
  class Store {
    tensors = new Map();

    constructor(wasm, python) {
      this.wasm = wasm;
      this.python = python;
    }

    session() {
      return new Session(this);
    }

    describe(id) {
      const { type, dims } = this.inspected(id);
      return JSON.stringify([type, dims]);
    }

    download() {}

    read(id, address, size) {
      const { data } = this.inspected(id);
      this.python.HEAPU8.set(this.upTo(data + size).HEAPU8.subarray(data, data + size), address);
    }

    strings(id) {
      return JSON.stringify(this.inspected(id).strings);
    }

    release(id) {
      const tensor = this.tensors.get(id);
      if (this.tensors.delete(id)) this.free(tensor);
    }

    free({ handle, block }) {
      this.wasm._OrtReleaseTensor(handle);
      if (block && --block.users === 0) this.wasm._free(block.address);
    }

    // The module, with views of its heap that reach `end`. Another thread may have grown the heap.
    // `getValue` renews the views, but is too slow to call each time.
    upTo(end) {
      if (end > this.wasm.HEAPU8.length) this.wasm.getValue(0, "i8");
      return this.wasm;
    }

    copyIn(bytes, address) {
      this.upTo(address + bytes.length).HEAPU8.set(bytes, address);
    }

    allocate(size) {
      const address = this.wasm._malloc(size || 1);
      if (!address) throw new Error(`Failed to allocate ${size} bytes`);
      return address;
    }

    // The caller frees it.
    text(string) {
      const size = this.wasm.lengthBytesUTF8(string) + 1;
      const address = this.allocate(size);
      this.wasm.stringToUTF8(string, address, size);
      return address;
    }

    // An array on the module's stack, which lasts as long as the enclosing `scoped`.
    words(values) {
      const address = this.wasm.stackAlloc(WORD * values.length);
      for (let at = 0; at < values.length; at++) this.setWord(address, at, values[at]);
      return address;
    }

    setWord(address, at, value) {
      this.upTo(address + WORD * (at + 1)).HEAPU32[address / WORD + at] = value;
    }

    word(address, at = 0) {
      return this.upTo(address + WORD * (at + 1)).HEAPU32[address / WORD + at];
    }

    // Runs `work`, and then whatever it passed to `later`, however it ends.
    scoped(work) {
      const cleanUps = [];
      const stack = this.wasm.stackSave();
      try {
        return work((cleanUp) => cleanUps.push(cleanUp));
      } catch (error) {
        // A C++ exception that the runtime did not catch arrives as its address.
        throw error instanceof Error ? error : new Error("an uncaught exception, likely bad_alloc");
      } finally {
        this.wasm.stackRestore(stack);
        for (const cleanUp of cleanUps.reverse()) cleanUp();
      }
    }

    scopedText(string, later) {
      const address = this.text(string);
      later(() => this.wasm._free(address));
      return address;
    }

    // For the functions that return a status.
    check(status) {
      if (status === 0) return;
      const out = this.words([0, 0]);
      this.wasm._OrtGetLastError(out, out + WORD);
      const message = this.wasm.UTF8ToString(this.word(out, 1));
      throw new Error(`ERROR_CODE: ${this.word(out)}, ERROR_MESSAGE: ${message}`);
    }

    // For those that return a handle.
    made(handle) {
      if (!handle) this.check(1);
      return handle;
    }

    // The tensor only borrows its `block` of memory.
    createTensor([, type, dims, source, size], later) {
      const length = type === STRING ? WORD * source.length : size;
      const block = { address: this.allocate(length), users: 1 };
      const tensor = { handle: 0, block };
      later(() => this.free(tensor));
      if (type === STRING) {
        for (const [at, string] of source.entries()) {
          this.setWord(block.address, at, this.scopedText(string, later));
        }
      } else {
        this.copyIn(this.python.HEAPU8.subarray(source, source + size), block.address);
      }
      const shape = [this.words(dims), dims.length];
      tensor.handle = this.made(
        this.wasm._OrtCreateTensor(
          FROM_ONNX[type] ?? type,
          block.address,
          length,
          ...shape,
          ON_THE_CPU,
        ),
      );
      return tensor;
    }

    // An output with its type, shape and data. One that is only fed back never needs them.
    inspected(id) {
      const tensor = this.tensors.get(id);
      if (!tensor.dims) this.scoped(() => this.inspect(tensor));
      return tensor;
    }

    inspect(tensor) {
      const { wasm } = this;
      const out = wasm.stackAlloc(4 * WORD);
      this.check(
        wasm._OrtGetTensorData(tensor.handle, out, out + WORD, out + 2 * WORD, out + 3 * WORD),
      );
      const type = this.word(out);
      const data = this.word(out, 1);
      const shape = this.word(out, 2);
      const rank = this.word(out, 3);
      const dims = [];
      for (let at = 0; at < rank; at++) dims.push(this.word(shape, at));
      wasm._OrtFree(shape);
      tensor.type = TO_ONNX[type] ?? type;
      tensor.data = data;
      tensor.dims = dims;
      if (type !== STRING) return;
      // A copy: pointers, then the strings end to end, with a null after only the last.
      const count = dims.reduce((product, size) => product * size, 1);
      tensor.strings = Array.from({ length: count }, (_, at) => {
        const start = this.word(data, at);
        return wasm.UTF8ToString(
          start,
          at + 1 < count ? this.word(data, at + 1) - start : undefined,
        );
      });
      wasm._free(data);
    }
  }

  class Session {
    #store;
    #handle = 0;
    #names = new Map();

    constructor(store) {
      this.#store = store;
    }

    load(stub, files, options) {
      const store = this.#store;
      const { wasm } = store;
      return store.scoped((later) => {
        const settings = this.#sessionOptions(options, later);
        const model = store.allocate(stub.length);
        later(() => wasm._free(model));
        store.copyIn(stub, model);
        later(() => wasm.unmountExternalData());
        for (const [name, data] of files) {
          wasm.mountExternalData(name, data instanceof Blob ? readOnDemand(data) : data);
        }
        this.#handle = store.made(wasm._OrtCreateSession(model, stub.length, settings));
        const counts = store.words([0, 0]);
        store.check(wasm._OrtGetInputOutputCount(this.#handle, counts, counts + WORD));
        const inputs = store.word(counts);
        const length = inputs + store.word(counts, 1);
        const ends = Array.from({ length }, (_, at) => this.#describe(at, later));
        return JSON.stringify([ends.slice(0, inputs), ends.slice(inputs), []]);
      });
    }

    run(request, options) {
      const store = this.#store;
      const [feeds, names, firstId, shown] = JSON.parse(request);
      return store.scoped((later) => {
        const inputs = feeds.map((feed) =>
          feed.length === 2 ? store.tensors.get(feed[1]) : store.createTensor(feed, later),
        );
        const blocks = new Map();
        for (let at = 0; at < feeds.length; at++) {
          if (inputs[at].block) blocks.set(feeds[at][0], inputs[at].block);
        }
        const handles = store.words(names.map(() => 0));
        const status = store.wasm._OrtRun(
          this.#handle,
          store.words(feeds.map(([name]) => this.#name(name))),
          store.words(inputs.map(({ handle }) => handle)),
          inputs.length,
          store.words(names.map((name) => this.#name(name))),
          names.length,
          handles,
          options ? this.#runOptions(options, later) : 0,
        );
        store.check(status);
        const described = [];
        for (let at = 0; at < names.length; at++) {
          // An input that is also an output comes back uncopied, so the two share its block.
          const block = blocks.get(names[at]);
          if (block) block.users++;
          store.tensors.set(firstId + at, { handle: store.word(handles, at), block });
        }
        for (let at = 0; at < shown; at++) described.push(store.describe(firstId + at));
        return `[${described}]`;
      });
    }

    close() {
      const { wasm } = this.#store;
      if (this.#handle) wasm._OrtReleaseSession(this.#handle);
      for (const address of this.#names.values()) wasm._free(address);
      this.#names.clear();
      this.#handle = 0;
    }

    #name(name) {
      if (!this.#names.has(name)) this.#names.set(name, this.#store.text(name));
      return this.#names.get(name);
    }

    // The name of an input or output and, if it is a tensor, its element type and shape.
    #describe(index, later) {
      const store = this.#store;
      const { wasm } = store;
      const out = store.words([0, 0]);
      store.check(wasm._OrtGetInputOutputMetadata(this.#handle, index, out, out + WORD));
      const [name, info] = [store.word(out), store.word(out, 1)];
      later(() => [name, info].map((address) => wasm._OrtFree(address)));
      if (!store.word(info)) return [wasm.UTF8ToString(name), null, null];
      // The element type and the rank, then each dimension's symbol, then each one's size.
      const rank = store.word(info, 1);
      const dims = Array.from({ length: rank }, (_, at) => {
        const size = store.word(info, 2 + rank + at) | 0;
        return size < 0 || store.word(info, 2 + at)
          ? wasm.UTF8ToString(store.word(info, 2 + at)) || null
          : size;
      });
      const type = store.word(info);
      return [wasm.UTF8ToString(name), TO_ONNX[type] ?? type, dims];
    }

    #sessionOptions(options, later) {
      const store = this.#store;
      const { wasm } = store;
      const text = (string) => (string === undefined ? 0 : store.scopedText(string, later));
      const handle = store.made(
        wasm._OrtCreateSessionOptions(
          LEVELS[options.graphOptimizationLevel ?? "all"],
          Boolean(options.enableCpuMemArena),
          Boolean(options.enableMemPattern),
          options.executionMode === "parallel",
          Boolean(options.enableProfiling),
          0,
          text(options.logId),
          options.logSeverityLevel ?? WARNING,
          options.logVerbosityLevel ?? 0,
          0,
        ),
      );
      later(() => wasm._OrtReleaseSessionOptions(handle));
      for (const [name, size] of Object.entries(options.freeDimensionOverrides ?? {})) {
        store.check(wasm._OrtAddFreeDimensionOverride(handle, text(name), size));
      }
      for (const [key, value] of Object.entries(options.extra ?? {})) {
        store.check(wasm._OrtAddSessionConfigEntry(handle, text(key), text(value)));
      }
      return handle;
    }

    #runOptions({ logSeverityLevel, logVerbosityLevel, terminate, tag, extra }, later) {
      const store = this.#store;
      const { wasm } = store;
      const text = (string) => store.scopedText(string, later);
      const levels = [logSeverityLevel ?? WARNING, logVerbosityLevel ?? 0];
      const handle = store.made(
        wasm._OrtCreateRunOptions(...levels, Boolean(terminate), tag ? text(tag) : 0),
      );
      later(() => wasm._OrtReleaseRunOptions(handle));
      for (const [key, value] of Object.entries(extra ?? {})) {
        store.check(wasm._OrtAddRunConfigEntry(handle, text(key), text(value)));
      }
      return handle;
    }
  }

  // As much of a Uint8Array as the module uses. In a worker it reads one tensor at a time.
  const readOnDemand = (blob) => ({
    byteLength: blob.size,
    subarray: (start, stop) =>
      new Uint8Array(new FileReaderSync().readAsArrayBuffer(blob.slice(start, stop))),
  });

  return {
    store: (wasm, python) => new Store(wasm, python),
    readBlobs: (files) =>
      Promise.all(
        files.map(async ([name, data]) => [
          name,
          data instanceof Blob ? new Uint8Array(await data.arrayBuffer()) : data,
        ]),
      ),
  };
})();
