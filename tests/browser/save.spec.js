import { expect, mnist, realModel, THREADS, test } from "./harness/fixtures.js";

const PAIR = ["model.onnx", "model.onnx.data"];
const check = (py, name, args) => py.call(`tests.browser.save_checks:${name}`, args);

for (const into of ["directory", "blobs"]) {
  test(`a URL streams into ${into} without filling the heap`, async ({ python, serve }) => {
    const { directory, expected } = realModel("minilm");
    const py = await python({ fresh: true });
    const saved = await check(py, "save_from_url", { site: await serve(directory), into });
    expect(saved.names).toEqual(PAIR);
    expect(saved.weights).toEqual(expected);
    expect(saved.growth).toBeLessThan(32 << 20);
  });
}

for (const where of THREADS) {
  test(`a model is saved over its own files (${where})`, async ({ python, serve }) => {
    const py = await python({ where, jspi: where === "worker" });
    const url = await mnist(serve);
    const [sharded, ...later] = await check(py, "save_over_itself", { url });
    expect(sharded.length).toBeGreaterThan(2);
    expect(later).toEqual([PAIR, PAIR, ["model.onnx"]]);
    expect(await check(py, "save_to_memory_file_system", { url })).toEqual(PAIR);
  });
}

test("a save that is cancelled at any step leaves one whole model", async ({ python, serve }) => {
  const isNew = await check(await python(), "cancel_at_every_step", { url: await mnist(serve) });
  expect([isNew[0], isNew.at(-2)]).toEqual([false, true]);
  expect(isNew).toEqual(isNew.toSorted());
});

test("saves to one name take turns", async ({ python, serve }) => {
  expect(await check(await python(), "save_at_once", { url: await mnist(serve) })).toEqual(PAIR);
});

test("data that other models share is left", async ({ python, serve }) => {
  expect(await check(await python(), "save_beside_others", { url: await mnist(serve) })).toEqual([
    "baseline.pb",
    "m.onnx",
    "m.onnx.data",
    "model.onnx",
    "model.onnx.1.data",
    "model.onnx.data",
  ]);
});

test("a full quota leaves the old model", async ({ python, serve }) => {
  const py = await python();
  const devTools = await py.page.context().newCDPSession(py.page);
  const { origin } = new URL(py.page.url());
  const { usage } = await py.page.evaluate(() => navigator.storage.estimate());
  await devTools.send("Storage.overrideQuotaForOrigin", { origin, quotaSize: usage + 5_000_000 });
  const large = (await serve(realModel("minilm-quantized").directory)).url("model.onnx");
  const outcome = await check(py, "fill_the_quota", { small: await mnist(serve), large });
  await devTools.send("Storage.overrideQuotaForOrigin", { origin });
  expect(outcome).toEqual(["No space left on device", PAIR]);
});
