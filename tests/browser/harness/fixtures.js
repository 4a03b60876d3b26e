// Playwright's `test`, with the test server and booted interpreters as fixtures.

import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { test as base } from "@playwright/test";
import { ROOT, runPython, startServer } from "../../support/site.js";
import { findFirefox, launchFirefox } from "./firefox.js";

export { expect } from "@playwright/test";

export const THREADS = ["main", "worker"];
export const REAL_MODELS = ["minilm", "minilm-quantized", "kokoro", "kokoro-quantized"];
export const LAYOUTS = ["single", "external"];

const DEFAULTS = { where: "worker", onnx: false, jspi: true, byob: true, wheel: true };

/** A page with Pyodide in it. Arguments may hold sites, and handles from `page.evaluateHandle`. */
class Interpreter {
  static async boot(browser, repository, options) {
    const interpreter = new Interpreter();
    interpreter.page = await browser.newPage();
    await interpreter.page.goto(repository.url("tests/browser/harness/index.html"));
    await interpreter.#invoke("boot", options);
    return interpreter;
  }

  /** The value of the snippet's last expression. Its variables last until the test ends. */
  run(code, args) {
    return this.#invoke("run", code, args);
  }

  /** The result of "tests.browser.module:function", given `args` as keyword arguments. */
  call(target, args) {
    return this.#invoke("call", target, args);
  }

  reset() {
    return this.#invoke("reset");
  }

  /** A handle to the FileList of a real file input, given one folder or a list of files. */
  async pick(paths) {
    const attribute = Array.isArray(paths) ? "multiple" : "webkitdirectory";
    const input = await this.page.evaluateHandle((name) => {
      document.body.innerHTML = `<input type="file" ${name}>`;
      return document.querySelector("input");
    }, attribute);
    await input.setInputFiles(paths);
    return input.getProperty("files");
  }

  #invoke(method, ...args) {
    return this.page.evaluate(([name, values]) => harness[name](...values), [method, args]);
  }
}

/** A fixture: a folder that lasts for the run, filled by a Python module. */
export function writtenBy(module) {
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads the pattern for dependencies
  async function provide({}, use) {
    const directory = mkdtempSync(join(tmpdir(), "onnxfs-"));
    runPython("-m", module, directory);
    await use(directory);
    rmSync(directory, { recursive: true });
  }
  return [provide, { scope: "worker" }];
}

// Worker fixtures belong here: a spec that adds its own gets a new worker, and boots again.
export const test = base.extend({
  server: [
    // biome-ignore lint/correctness/noEmptyPattern: Playwright reads the pattern for dependencies
    async ({}, use) => {
      const server = await startServer();
      await use(server);
      server.stop();
    },
    { scope: "worker" },
  ],
  repository: [async ({ server }, use) => use(await server.serve(ROOT)), { scope: "worker" }],
  sampleFolder: writtenBy("tests.io.samples"),
  samples: [
    async ({ server, sampleFolder: directory }, use) =>
      use({ directory, url: (await server.serve(directory)).url() }),
    { scope: "worker" },
  ],
  models: writtenBy("tests.io.remote.models"),
  giant: writtenBy("tests.io.giant"),
  // Playwright starts a new worker after a failure, so a broken interpreter is never reused.
  // biome-ignore lint/correctness/noEmptyPattern: as above
  booted: [({}, use) => use(new Map()), { scope: "worker" }],

  /** `await firefox(options)` boots an interpreter in Firefox. Arguments must be plain data. */
  firefox: [
    async ({ repository }, use) => {
      let browser;
      await use(async (changes) => {
        need(findFirefox(), "Firefox is missing: install firefox-esr or set FIREFOX");
        browser ??= await launchFirefox();
        return Interpreter.boot(browser, repository, { ...DEFAULTS, ...changes });
      });
      await browser?.close();
    },
    { scope: "worker" },
  ],

  async serve({ server }, use) {
    const sites = [];
    await use(async (directory, behaviour) => {
      const site = await server.serve(directory, behaviour);
      sites.push(site);
      return site;
    });
    await Promise.all(sites.map((site) => site.close()));
  },

  /**
   * `await python(options)`. With `fresh`, the interpreter is new and for this test alone,
   * and may have a content security `policy`, sent as a header with the page and the worker.
   */
  async python({ browser, repository, booted, serve }, use) {
    const cleanUps = [];
    await use(async ({ fresh = false, policy, ...changes } = {}) => {
      const options = { ...DEFAULTS, ...changes };
      if (options.onnx) need(hasOnnxWheels(), "onnx is missing: set ONNXFS_WASM_WHEELS");
      if (fresh) {
        const headers = { "Content-Security-Policy": policy };
        const site = policy ? await serve(ROOT, { headers }) : repository;
        const interpreter = await Interpreter.boot(browser, site, options);
        cleanUps.push(() => interpreter.page.close());
        return interpreter;
      }
      const key = JSON.stringify(options);
      if (!booted.has(key)) booted.set(key, await Interpreter.boot(browser, repository, options));
      cleanUps.push(() => booted.get(key).reset());
      return booted.get(key);
    });
    for (const cleanUp of cleanUps) await cleanUp();
  },
});

/** The folder that holds `model.onnx`, and `describe` of each initializer by name. */
export function realModel(name, layout = "single") {
  const folder = prepared(name, "run `make models`");
  return { directory: join(folder, layout), expected: readJson(folder, "ready.json") };
}

/** The folder that holds `mnist.onnx` and its data file. */
export function mnistFolder() {
  return join(prepared("corpus", "set ONNXFS_CORPUS"), "mnist-external");
}

export async function mnist(serve) {
  return (await serve(mnistFolder())).url("mnist.onnx");
}

function prepared(name, remedy) {
  const folder = join(ROOT, "build/fixtures", name);
  need(existsSync(join(folder, "ready.json")), `${name} is missing: ${remedy}`);
  return folder;
}

function hasOnnxWheels() {
  return "onnx" in readJson("build/pyodide/pyodide-lock.json").packages;
}

/** A relative path starts at the repository. */
export function readJson(...path) {
  return JSON.parse(readFileSync(resolve(ROOT, ...path), "utf8"));
}

/** Skip for want of an optional input, unless this run is meant to have them all. */
function need(present, reason) {
  if (!present && process.env.ONNXFS_STRICT) throw new Error(reason);
  test.skip(!present, reason);
}
