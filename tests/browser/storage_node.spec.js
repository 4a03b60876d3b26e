// Here, and not in the pytest suite, because it needs a heap of its own.

import { loadPyodide } from "../../build/pyodide/pyodide.mjs";
import { ROOT } from "../support/site.js";
import { expect, test } from "./harness/fixtures.js";

const MIB = 2 ** 20;

test("Pyodide walks a 5 GiB model with a flat heap, and holds 3 GiB", async ({ giant }) => {
  const pyodide = await loadPyodide({ env: { PYTHONPATH: `${ROOT}:${ROOT}/pkg` } });
  for (const directory of [ROOT, giant]) pyodide.mountNodeFS(directory, directory);
  await pyodide.loadPackage("numpy", { messageCallback() {} });
  const { walk, hold } = pyodide.pyimport("tests.io.giant");
  expect(walk(giant)).toBeLessThan(100 * MIB);
  expect(hold(giant, 48)).toBeLessThan(1.15 * 3072 * MIB);
});
