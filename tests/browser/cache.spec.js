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
