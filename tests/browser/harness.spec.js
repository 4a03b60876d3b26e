import { expect, THREADS, test } from "./harness/fixtures.js";

for (const where of THREADS) {
  test.describe(where, () => {
    for (const modern of [true, false]) {
      test(`JSPI and BYOB readers are ${modern ? "there" : "gone"}`, async ({ python, serve }) => {
        const py = await python({ where, jspi: modern, byob: modern });
        const site = await serve(".");
        const found = await py.call("tests.browser.harness_checks:capabilities", { site });
        expect(found).toEqual({ main: where === "main", jspi: modern, byob: modern });
      });
    }

    test("data and JavaScript objects reach a snippet", async ({ python }) => {
      const py = await python({ where });
      const file = await py.page.evaluateHandle(() => new File(["abc"], "a.bin"));
      const code = `
        import numpy as np
        [file.name, await file.text(), np.array(numbers) * 2]`;
      expect(await py.run(code, { file, numbers: [1, 2] })).toEqual(["a.bin", "abc", [2, 4]]);
    });

    test("an exception fails the call with its traceback", async ({ python }) => {
      const py = await python({ where });
      await expect(py.run("1 / 0")).rejects.toThrow(/Traceback.*ZeroDivisionError/s);
    });
  });
}

test("onnx is there only when asked for", async ({ python }) => {
  await expect((await python()).run("import onnx")).rejects.toThrow("ModuleNotFoundError");
  const py = await python({ onnx: true });
  expect(await py.run("import onnx; onnx.TensorProto.FLOAT")).toBe(1);
});

test("the server's CORS modes take effect", async ({ python, serve }) => {
  const py = await python();
  const outcomes = { open: ["MIT", true], hidden: ["MIT", false], off: "blocked" };
  for (const [cors, outcome] of Object.entries(outcomes)) {
    const site = await serve(".");
    const seen = await py.call("tests.browser.harness_checks:visible_range", { site, cors });
    expect(seen).toEqual(outcome);
    expect(await site.requests()).toMatchObject([{ method: "GET", range: "bytes=0-2" }]);
  }
});

test("a preflight is answered and logged", async ({ python, serve }) => {
  const { page } = await python();
  const site = await serve(".", { token: "secret" });
  await page.evaluate(
    (url) => fetch(url, { headers: { Authorization: "Bearer secret" } }),
    site.url("LICENSE"),
  );
  expect(await site.requests()).toMatchObject([{ method: "OPTIONS" }, { status: 200 }]);
});
