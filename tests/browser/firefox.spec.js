import { expect, LAYOUTS, realModel, THREADS, test } from "./harness/fixtures.js";

const checks = (name) => `tests.browser.storage_checks:${name}`;

for (const where of THREADS) {
  test.describe(`Firefox, ${where}`, () => {
    let py;
    test.beforeAll(async ({ firefox }) => {
      py = await firefox({ where });
    });
    test.afterAll(() => py?.page.close());

    test("values, handles and URLs keep the contract", async ({ samples }) => {
      const environment = await py.call(checks("sources_keep_contract"), { url: samples.url });
      expect(environment.runtime).toBe(where === "main" ? "page" : "worker");
    });

    for (const layout of LAYOUTS) {
      test(`every initializer of a real model, ${layout}`, async ({ serve }) => {
        const { directory, expected } = realModel("minilm-quantized", layout);
        const source = (await serve(directory)).url("model.onnx");
        expect(await py.call(checks("described_weights"), { source })).toEqual(expected);
      });
    }
  });
}
