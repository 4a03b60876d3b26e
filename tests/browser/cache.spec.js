import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { loadPyodide } from "../../build/pyodide/pyodide.mjs";
import { ROOT } from "../support/site.js";
import { expect, test } from "./harness/fixtures.js";
import { CHECKS, PATHS } from "./remote-models.js";

const read = (py, site, path, blocking = false) =>
  py.call(`${CHECKS}:read_each_way`, { site, path, blocking, cache: true });
const clear = (py) => py.run("import onnxfs; await onnxfs.clear_cache_async()");

test("the cache outlives a reload, and can be cleared", async ({ python, serve, models }) => {
  const py = await python({ fresh: true });
  const site = await serve(models);
  for (const path of PATHS) await read(py, site, path);
  await py.page.reload();
  await py.page.evaluate(() => harness.boot());
  await site.reset();
  for (const path of PATHS) await read(py, site, path);
  // Three files, each read in two ways.
  expect((await site.requests()).map((request) => request.sent)).toEqual([1, 1, 1, 1, 1, 1]);
  await clear(py);
  expect(await py.page.evaluate(() => caches.keys())).toEqual([]);
});

test("hidden headers leave the date to cache by", async ({ python, serve, models }) => {
  const py = await python();
  const site = await serve(models, { cors: "hidden" });
  await read(py, site, PATHS[1]);
  const code = `
    import onnxfs
    async with await onnxfs.open_async(url, cache=True) as model:
        await model.read_async()
    model.stats`;
  const [requests, bytes] = await py.run(code, { url: site.url(PATHS[1]) });
  expect(requests).toBeLessThanOrEqual(6);
  expect(bytes).toBeLessThanOrEqual(2);
  await clear(py);
});

test("damaged entries are fetched again", async ({ python, serve, models }) => {
  const py = await python();
  const site = await serve(models);
  await read(py, site, PATHS[1]);
  await py.page.evaluate(async () => {
    for (const title of await caches.keys()) {
      const cache = await caches.open(title);
      for (const key of await cache.keys()) {
        const { size } = await (await cache.match(key)).blob();
        await cache.put(key, new Response(new Uint8Array(size).fill(1)));
      }
    }
  });
  await site.reset();
  await read(py, site, PATHS[1]);
  expect(await site.bytesSent()).toBeGreaterThan(2e6);
  await clear(py);
});

test("a full quota fails no load", async ({ python, serve, models }) => {
  const py = await python();
  const session = await py.page.context().newCDPSession(py.page);
  const { origin } = new URL(py.page.url());
  await session.send("Storage.overrideQuotaForOrigin", { origin, quotaSize: 100_000 });
  const site = await serve(models);
  await read(py, site, PATHS[0]);
  await site.reset();
  await read(py, site, PATHS[0]);
  expect(await site.bytesSent()).toBeGreaterThan(2e6);
  await clear(py);
  await session.send("Storage.overrideQuotaForOrigin", { origin });
});

test("a blocking call without JSPI does without the cache", async ({ python, serve, models }) => {
  const py = await python({ jspi: false, byob: false });
  await read(py, await serve(models), PATHS[1], true);
  expect(await py.page.evaluate(() => caches.keys())).toEqual([]);
});

const VISIT = `
  import onnxfs
  from tests.io.remote.models import assert_same, weights
  for url in urls:
      assert_same(await onnxfs.load_weights_async(url, cache=True), weights())
  len(await onnxfs.read_bytes_async(beside, cache=True))`;

test("a second visit works with the hosts stopped", async ({ python, server, models }) => {
  const py = await python({ fresh: true });
  const behaviours = [{}, { cors: "hidden" }, { redirect: "signed" }];
  const sites = await Promise.all(behaviours.map((behaviour) => server.serve(models, behaviour)));
  const urls = sites.flatMap((site) => PATHS.map((path) => site.url(path)));
  const besides = [];
  for (const gzip of ["whole", "ranges", "negotiated"]) {
    for (const cors of ["open", "hidden"]) {
      sites.push(await server.serve(models, { gzip, cors }));
      besides.push(sites.at(-1).url(PATHS[0]));
    }
  }
  const size = statSync(join(models, PATHS[0])).size;
  async function visit() {
    for (const [index, beside] of besides.entries()) {
      expect(await py.run(VISIT, { urls: index ? [] : urls, beside })).toBe(size);
    }
  }
  await py.run("import onnxfs; await onnxfs.prefetch_async(url)", { url: urls[1] });
  await visit();
  await Promise.all(sites.map((site) => site.close()));
  await py.page.reload();
  await py.page.evaluate(() => harness.boot());
  await visit();
  const list = "[model.source for model in await onnxfs.cached_async() if model.is_whole]";
  expect((await py.run(list)).sort()).toEqual([...urls, ...besides].sort());
  await py.run("await onnxfs.clear_cache_async(source=url)", { url: urls[1] });
  expect(await py.run(list)).not.toContain(urls[1]);
  await clear(py);
});

test("a refusal without CORS is no outage, but silence is", async ({ python, serve, models }) => {
  const py = await python({ fresh: true });
  const site = await serve(models);
  const visit = () => py.run(VISIT, { urls: [site.url(PATHS[1])], beside: site.url(PATHS[1]) });
  await visit();
  await site.configure({ stall: { times: null } });
  await py.run("from onnxfs._io.remote.http import outage; outage.HEADER_TIMEOUT = 0.3");
  await visit();
  await py.run("outage.HEADER_TIMEOUT = 3.0");
  await site.configure({ stall: null, cors: "off", fail: { status: 403, times: null } });
  await expect(visit()).rejects.toThrow(/CORS/);
  await clear(py);
});

test("under Node the cache outlasts the interpreter", async ({ server, models }, { outputDir }) => {
  const site = await server.serve(models);
  async function visit() {
    const pyodide = await loadPyodide({ env: { PYTHONPATH: `${ROOT}:${ROOT}/pkg` } });
    pyodide.mountNodeFS(ROOT, ROOT);
    await pyodide.loadPackage("numpy", { messageCallback() {} });
    const globals = pyodide.toPy({ urls: [site.url(PATHS[1])], beside: site.url(PATHS[1]) });
    return pyodide.runPythonAsync(VISIT, { globals });
  }
  process.env.XDG_CACHE_HOME = outputDir;
  try {
    const size = await visit();
    await site.close();
    expect(readdirSync(join(outputDir, "onnxfs"))).toEqual(["onnxfs-v1"]);
    expect(await visit()).toBe(size);
  } finally {
    delete process.env.XDG_CACHE_HOME;
  }
});
