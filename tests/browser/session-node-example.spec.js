// It needs no browser, only the wheel and the Pyodide that are built for the browser tests.

import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { ROOT, runPython } from "../support/site.js";
import { expect, mnistFolder, readJson, test } from "./harness/fixtures.js";

const NATIVE = `
import sys, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
ones = numpy.ones((1, 1, 28, 28), "float32")
print(session.run(None, {session.get_inputs()[0].name: ones})[0].ravel()[:4].tolist())`;

test("the Node example runs a model without JSPI", () => {
  const model = join(mnistFolder(), "mnist.onnx");
  const wheel = `build/wheel/${readJson("build/wheel/manifest.json").wheel}`;
  const pyodide = join(ROOT, "build/site/pyodide/");
  const args = ["examples/node/run.mjs", wheel, model, pyodide];
  const printed = execFileSync(process.execPath, args, { cwd: ROOT, encoding: "utf8" });
  const [, values] = printed.match(/ \(1, 10\) (\[.*\])/);
  const native = JSON.parse(runPython("-c", NATIVE, model));
  expect(JSON.parse(values)).toEqual(native.map((value) => expect.closeTo(value, 4)));
});

test("the pytest example passes without JSPI", () => {
  const env = { ...process.env, PYODIDE_FOLDER: join(ROOT, "build/pyodide/") };
  const options = { cwd: join(ROOT, "examples/pytest-in-node"), env, encoding: "utf8" };
  expect(execFileSync(process.execPath, ["pytest.mjs"], options)).toContain("2 passed");
});

test("the Node examples pin the releases that are tested", () => {
  for (const example of ["node", "pytest-in-node"]) {
    const { dependencies } = readJson("examples", example, "package.json");
    expect(readJson("package.json").devDependencies).toMatchObject(dependencies);
  }
});
