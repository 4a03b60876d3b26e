// node bench/host.js RUNTIME ROOT_URL FUNCTION ARGUMENTS_JSON
// Calls one function of this package in a fresh Pyodide, and prints its result as JSON.

import { readFileSync } from "node:fs";
import { ROOT } from "../tests/support/site.js";

const [runtime, rootUrl, name, args] = process.argv.slice(2);

async function inNode() {
  const { loadPyodide } = await import("../build/pyodide/pyodide.mjs");
  const pyodide = await loadPyodide();
  const { wheel } = JSON.parse(readFileSync(`${ROOT}/build/wheel/manifest.json`, "utf8"));
  await pyodide.loadPackage(["onnx", `${ROOT}/build/wheel/${wheel}`], { messageCallback() {} });
  pyodide.mountNodeFS(ROOT, ROOT);
  pyodide.FS.chdir(ROOT);
  await (await import("./page.js")).install();
  const code = `import json, pkgutil
json.dumps(await pkgutil.resolve_name("bench.${name}")(**json.loads(args)))`;
  return pyodide.runPythonAsync(code, { globals: pyodide.toPy({ args }) });
}

async function inChromium() {
  const { launch } = await import("puppeteer-core");
  const { CHROMIUM_ARGS, findChromium } = await import("../tests/browser/harness/chromium.js");
  const browser = await launch({
    executablePath: findChromium(),
    args: [...CHROMIUM_ARGS, ...(process.getuid?.() === 0 ? ["--no-sandbox"] : [])],
    networkEnabled: false, // Reporting each request to a driver would cost more than making it.
  });
  const page = await browser.newPage();
  await page.goto(`${rootUrl}tests/browser/harness/index.html`);
  await page.evaluate(() => harness.boot({ onnx: true }));
  await page.workers()[0].evaluate(async () => (await import("/bench/page.js")).install());
  const call = ([target, values]) => harness.call(target, values);
  const result = await page.evaluate(call, [`bench.${name}`, JSON.parse(args)]);
  await browser.close();
  return JSON.stringify(result);
}

console.log(await (runtime === "node" ? inNode() : inChromium()));
process.exit(0);
