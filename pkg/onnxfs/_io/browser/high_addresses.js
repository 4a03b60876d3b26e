// Pyodide 314 hands addresses above 2 GiB to its own JavaScript as negative numbers, which typed
// arrays count from their end. Buffers and long ASCII strings then cross over as other bytes of
// the heap, with no error. This has the heap's byte views read such a number as the address it is.
// Evaluates to a function of the Emscripten module. A heap of up to 2 GiB is left as it is.
(module) => {
  const WRAP = 2 ** 32;
  const { slice, subarray, set } = Uint8Array.prototype;
  const ranged = (method) =>
    function (start, stop) {
      return start < 0
        ? method.call(this, start + WRAP, stop + WRAP)
        : method.call(this, start, stop);
    };
  const mended = {
    slice: ranged(slice),
    subarray: ranged(subarray),
    set(source, start) {
      set.call(this, source, start >>> 0);
    },
  };
  const mend = (view) => (view.length > WRAP / 2 ? Object.assign(view, mended) : view);

  // Each time the heap grows, Emscripten puts new views on the module.
  for (const name of ["HEAP8", "HEAPU8"]) {
    let view = mend(module[name]);
    Object.defineProperty(module, name, {
      get: () => view,
      set(grown) {
        view = mend(grown);
      },
    });
  }
};
