import { expect, LAYOUTS, REAL_MODELS, realModel, THREADS, test } from "./harness/fixtures.js";

const DESCRIBE = "tests.browser.storage_checks:described_weights";

for (const where of THREADS) {
  for (const name of REAL_MODELS) {
    for (const layout of LAYOUTS) {
      test(`${where}: every initializer of ${name}, ${layout}`, async ({ python, serve }) => {
        const { directory, expected } = realModel(name, layout);
        const source = (await serve(directory)).url("model.onnx");
        const py = await python({ where });
        expect(await py.call(DESCRIBE, { source })).toEqual(expected);
      });
    }
  }
}
