import { expect, mnist, THREADS, test } from "./harness/fixtures.js";

const STRICT = "script-src 'self' 'wasm-unsafe-eval'";
const WITH_BLOBS = `${STRICT} blob:`;
const ort = "/node_modules/onnxruntime-web/dist/";

const check = (py, name, args) => py.call(`tests.browser.csp_checks:${name}`, args);
const sound = (samples) => ({ url: `${samples.url}sound/model.onnx` });

for (const where of THREADS) {
  for (const jspi of [true, false]) {
    const name = `reading, saving and the cache need no script: ${where}, JSPI ${jspi}`;
    test(name, async ({ python, samples, serve }) => {
      const py = await python({ where, jspi, policy: STRICT, fresh: true });
      await check(py, "reads_and_saves", sound(samples));
      expect(await py.run("import js; list(js.violations)")).toEqual([]);
      const evaluating = py.run("from pyodide.code import run_js; run_js('1')");
      await expect(evaluating).rejects.toThrow("EvalError");
      if (!jspi) return;

      // What does need a script says how to allow it.
      const session = check(py, "classify", { url: await mnist(serve), ort });
      await expect(session).rejects.toThrow(/UnsupportedError.*blob:.*onnxfs_host/);
      const large = check(py, "reads_with_a_large_heap", sound(samples));
      await expect(large).rejects.toThrow(/LimitError.*2 GiB.*onnxfs_host/);
    });
  }
}

for (const [where, policy, importer] of [
  ["main", WITH_BLOBS, undefined],
  ["worker", WITH_BLOBS, "blob"],
  ["worker", STRICT, "served"],
]) {
  test(`scripts load: ${where}, ${importer ?? "no"} importer`, async ({
    python,
    samples,
    serve,
  }) => {
    const py = await python({ where, policy, importer, fresh: true });
    await check(py, "reads_with_a_large_heap", sound(samples));
    expect(await check(py, "classify", { url: await mnist(serve), ort })).toHaveLength(10);
  });
}
