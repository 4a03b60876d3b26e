import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { ROOT, runPython } from "../support/site.js";
import { expect, mnist, readJson, realModel, THREADS, test } from "./harness/fixtures.js";

const DIST = "node_modules/onnxruntime-web/dist/";
const { version } = readJson(DIST, "../package.json");
const CDN = `https://cdn.jsdelivr.net/npm/onnxruntime-web@${version}/dist/`;

const ISOLATING = {
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Embedder-Policy": "require-corp",
};

const check = (py, name, args) => py.call(`tests.browser.session_checks:${name}`, args);

function expectNativeOutput(output, directory) {
  const args = ["-m", "tests.runtime.minilm", join(directory, "model.onnx")];
  const native = JSON.parse(runPython(...args)).flat(2);
  expect(output).toHaveLength(native.length);
  expect(Math.max(...native.map((value, at) => Math.abs(value - output[at])))).toBeLessThan(1e-4);
}

/** Stands in for the CDN, so that no request leaves the machine. Returns the URLs asked for. */
async function interceptCdn(page, { reachable = true } = {}) {
  const asked = [];
  await page.context().route(
    ({ protocol }) => protocol === "https:",
    (route) => {
      const url = route.request().url();
      asked.push(url);
      if (!reachable || !url.startsWith(CDN)) return route.abort();
      const headers = { "Access-Control-Allow-Origin": "*" };
      return route.fulfill({ path: join(ROOT, DIST, url.slice(CDN.length)), headers });
    },
  );
  return asked;
}

for (const [where, layout] of [
  ["main", "single"],
  ["worker", "external"],
]) {
  test(`MiniLM, ${layout}, stays out of the heap: ${where}`, async ({ python, serve }) => {
    const { directory } = realModel("minilm", layout);
    const py = await python({ where, fresh: true });
    const url = (await serve(directory)).url("model.onnx");
    const { output, growth } = await check(py, "embed", { url, ort: `/${DIST}` });
    expectNativeOutput(output, directory);
    expect(growth).toBeLessThan(20e6);
  });
}

for (const where of THREADS) {
  test(`a run blocks without JSPI, except through the API: ${where}`, async ({ python, serve }) => {
    const args = { url: await mnist(serve), ort: `/${DIST}` };
    const old = await python({ where, jspi: false, byob: false });
    const scores = await check(old, "classify", args);
    expect(scores).toHaveLength(10);
    expect(await check(old, "classify", { ...args, blocking: true })).toEqual(scores);
    expect(await check(old, "classify_in_a_handler", args)).toEqual(scores);
    const throughApi = { ...args, ort: `/${DIST}ort.webgpu.bundle.min.mjs`, blocking: true };
    await expect(check(old, "classify", throughApi)).rejects.toThrow(/no JSPI.*run_async/);
  });

  test(`an isolated page has threads, also from the CDN: ${where}`, async ({ python, serve }) => {
    const py = await python({ where, fresh: true });
    const isolated = await serve(ROOT, { headers: ISOLATING });
    await py.page.goto(isolated.url("tests/browser/harness/index.html"));
    await py.page.evaluate((options) => harness.boot(options), { where });
    await interceptCdn(py.page);
    await py.run("import os; os.environ['ONNXFS_ORT_THREADS'] = '2'");
    const { directory } = realModel("minilm");
    const url = (await serve(directory)).url("model.onnx");
    expectNativeOutput((await check(py, "embed", { url, ort: "" })).output, directory);
    expect(await check(py, "threads")).toBe(2);
  });
}

test("magika runs unchanged, in Chromium and in Node without JSPI", async ({
  python,
  repository,
}) => {
  const wheel = `build/pyodide/${readJson("build/pyodide/pyodide-lock.json").packages.magika.file_name}`;
  // What it gives on onnxruntime itself.
  const native = [
    ["python", expect.closeTo(0.99981, 4)],
    ["csv", expect.closeTo(0.99999, 4)],
  ];
  const py = await python({ fresh: true, jspi: false });
  const args = { wheel: repository.url(wheel), ort: `/${DIST}` };
  expect(await check(py, "identify", args)).toEqual(native);
  const script = ["tests/browser/session-magika.mjs", join(ROOT, wheel)];
  const printed = execFileSync(process.execPath, script, { cwd: ROOT, encoding: "utf8" });
  expect(JSON.parse(printed.trim().split("\n").at(-1))).toEqual([native, 2]);
});

for (const providers of [["wasm"], ["webgpu", "wasm"]]) {
  test(`with a cache, a second visit needs no CDN: ${providers}`, async ({ python, serve }) => {
    const py = await python({ where: "main", fresh: true });
    const args = { url: await mnist(serve), providers };
    await interceptCdn(py.page);
    const scores = await check(py, "classify_cached", args);
    await py.page.reload();
    await py.page.evaluate(() => harness.boot({ where: "main" }));
    await interceptCdn(py.page, { reachable: false });
    expect(await check(py, "classify_cached", args)).toEqual(scores);
  });
}

test("a Blob is read whole only on a page", async ({ python, serve }) => {
  const { directory } = realModel("minilm");
  const args = { url: (await serve(directory)).url("model.onnx"), ort: `/${DIST}` };
  for (const where of THREADS) {
    const { output, longestRead } = await check(await python({ where }), "embed_blob", args);
    expectNativeOutput(output, directory);
    if (where === "worker") expect(longestRead).toBeLessThan(1e6);
  }
});

test("the JSPI build reads a Blob one tensor at a time", async ({ python, serve }) => {
  const { directory } = realModel("minilm");
  const args = { url: (await serve(directory)).url("model.onnx") };
  args.ort = `/${DIST}ort.jspi.bundle.min.mjs`;
  const { output, longestRead } = await check(await python(), "embed_blob", args);
  expectNativeOutput(output, directory);
  expect(longestRead).toBeLessThanOrEqual(30522 * 384 * 4);
});

test("the last resort is the CDN, in the build that the providers need", async ({
  python,
  serve,
}) => {
  const py = await python({ fresh: true });
  const asked = await interceptCdn(py.page);
  const url = await mnist(serve);
  const scores = await check(py, "classify", { url });
  const cpuModule = ["mjs", "wasm"].map((kind) => `${CDN}ort-wasm-simd-threaded.${kind}`);
  expect(asked.splice(0).sort()).toEqual(cpuModule);
  const onGpu = await check(py, "classify", { url, providers: ["webgpu", "wasm"] });
  expect(asked[0]).toBe(`${CDN}ort.webgpu.bundle.min.mjs`);
  expect(onGpu).toEqual(scores.map((score) => expect.closeTo(score, 3)));
});

test("without the CDN, the error says how to host it, and that works", async ({
  python,
  serve,
}) => {
  const py = await python({ where: "main", fresh: true });
  await interceptCdn(py.page, { reachable: false });
  const url = await mnist(serve);
  await expect(check(py, "classify", { url })).rejects.toThrow(/dist folder.*ONNXFS_ORT_URL/);
  await py.run("import os; os.environ['ONNXFS_ORT_URL'] = folder", { folder: `/${DIST}` });
  expect(await check(py, "classify", { url })).toHaveLength(10);
});

test("fifty sessions and a thousand runs leak nothing", async ({ python, serve }) => {
  const args = { url: await mnist(serve), ort: `/${DIST}ort.wasm.bundle.min.mjs` };
  const left = await check(await python(), "leaks", args);
  expect(left).toMatchObject({ sessions: 0, heap: 0 });
  expect(left.proxies).toBeLessThan(10);
  expect(left.objects).toBeLessThan(50);
});
