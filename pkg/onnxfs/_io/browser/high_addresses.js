// Pyodide 314 hands addresses above 2 GiB to its own JavaScript as negative numbers, which typed
// arrays count from their end. Buffers and long ASCII strings then cross over as other bytes of
// the heap, with no error. This has the heap's byte views read such a number as the address it is.
// Exports a function of the Emscripten module. A heap of up to 2 GiB is left as it is.
export default (module) => {
  const WRAP = 2 ** 32;
  const { slice, subarray, set } = Uint8Array.prototype;
  const withUnsignedRange = (method) =>
    function (start, stop) {
      return start < 0
        ? method.call(this, start + WRAP, stop + WRAP)
        : method.call(this, start, stop);
    };
  const unsignedMethods = {
    slice: withUnsignedRange(slice),
    subarray: withUnsignedRange(subarray),
    set(source, start) {
      set.call(this, source, start >>> 0);
    },
  };
  const patch = (view) => (view.length > WRAP / 2 ? Object.assign(view, unsignedMethods) : view);

  // Each time the heap grows, Emscripten puts new views on the module.
  for (const name of ["HEAP8", "HEAPU8"]) {
    let view = patch(module[name]);
    Object.defineProperty(module, name, {
      get: () => view,
      set(grown) {
        view = patch(grown);
      },
    });
  }
};
