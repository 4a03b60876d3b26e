import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT, runPython } from "../support/site.js";
import { expect, SAMPLE, test } from "./demo-fixtures.js";
import { realModel } from "./harness/fixtures.js";

const MARKUP = "<img src=x><b>bold</b>";

test.describe("opening", () => {
  test("the sample, from the site's own files alone", async ({ explorer }) => {
    const { page, url, requested } = explorer;
    await page.getByRole("link", { name: "Built-in sample" }).click();
    requested.length = 0;
    // As from a bookmark.
    await page.reload();
    await explorer.opened();

    await expect(page.getByRole("region", { name: "Inputs" })).toContainText("batch × 1 × 32 × 32");
    await expect(page.getByRole("region", { name: "Outputs" })).toContainText("scores");
    await expect(page.getByRole("region", { name: "Operators" })).toContainText("MatMul2");
    await expect(explorer.rows).toHaveCount(8);
    expect(requested.filter((request) => !request.startsWith(url))).toEqual([]);
    expect(requested).toContain(`${url}pyodide/pyodide.asm.wasm`);
    expect(requested.filter((request) => request.includes("/ort/"))).toEqual([]);
  });

  test("the link keeps the address, and Back returns to it", async ({ explorer, site }) => {
    const { page } = explorer;
    await explorer.open(site.url("adder.onnx"));
    await expect(page).toHaveURL(`${explorer.url}#model=${site.url("adder.onnx")}`);
    await explorer.open(SAMPLE);
    await page.goBack();
    await expect(explorer.names).toHaveText(["weight"]);
  });

  test("a signed query stays out of the link", async ({ explorer, site }) => {
    await site.configure({ query: "sig=secret" });
    await explorer.open(site.url("adder.onnx?sig=secret"));
    await expect(explorer.page).toHaveURL(`${explorer.url}#model=${site.url("adder.onnx")}`);
  });

  test("a token is for one address, and stays out of the link", async ({ explorer, site }) => {
    const { page } = explorer;
    await site.configure({ token: "secret" });
    await explorer.submit(site.url("adder.onnx"));
    await expect(explorer.alert).toContainText("401");
    await page.getByLabel("Access token").fill("stale");
    await explorer.button("Try again").click();
    await expect(explorer.alert).toContainText("The host refused the token");
    await page.getByLabel("Access token").fill("secret");
    await explorer.button("Try again").click();
    await explorer.opened();
    expect(page.url()).not.toContain("secret");

    await explorer.submit(site.url("oddities.onnx"));
    await expect(explorer.alert).toContainText("401");
  });

  const ways = {
    "chosen files": (explorer, files) => explorer.choose("Files…", files),
    "a chosen folder": (explorer, _, folder) => explorer.choose("Folder…", folder),
    "dropped files": (explorer, files) => explorer.drop(...files),
    "a dropped folder": (explorer, _, folder) => explorer.drop(folder),
  };
  for (const [way, give] of Object.entries(ways)) {
    test(way, async ({ explorer, models }) => {
      const folder = join(models, "sample");
      await give(explorer, [join(folder, "sample.onnx"), join(folder, "sample.onnx.data")], folder);
      await explorer.pick("edges.weight");
      await expect(explorer.statistic("Max")).toHaveText("0.07823");
      await expect(explorer.traffic).toHaveText(/^Read [\d.]+ of 571 kB in \d+ reads$/);
    });
  }

  test("a folder of several models asks which", async ({ explorer, models }) => {
    await explorer.drop(models);
    await explorer.page.getByRole("button", { name: "sample/sample.onnx" }).click();
    await expect(explorer.rows).toHaveCount(8);
  });

  test("errors come with their remedy", async ({ explorer, site }) => {
    await explorer.submit(site.url("page.onnx"));
    await expect(explorer.alert).toContainText(/Not valid ONNX.*HTML page/);
    await explorer.submit("hf://owner");
    await expect(explorer.alert).toContainText("hf://owner/repo[@revision]/path");
    await site.configure({ cors: "off" });
    await explorer.submit(site.url("adder.onnx"));
    await expect(explorer.alert).toContainText("download the model and drop it here");
  });

  test("Escape cancels it, and ends the request", async ({ explorer, site }) => {
    await site.configure({ stall: {} });
    await explorer.submit(site.url("adder.onnx"));
    await expect.poll(() => site.active()).toBe(1);
    await explorer.page.keyboard.press("Escape");
    await expect(explorer.page.locator("#outcome")).toHaveText("Cancelled.");
    await expect.poll(() => site.active()).toBe(0);
  });
});

test.describe("tensors", () => {
  test("20,000 rows scroll, sort and filter, from the keyboard too", async ({ explorer, site }) => {
    const { page, names } = explorer;
    await explorer.open(site.url("long.onnx"));
    await expect(names.first()).toHaveText("layer.6");
    await page.getByRole("button", { name: "Name" }).click();
    await expect(names.nth(10)).toHaveText("layer.10");
    await page.getByRole("grid").press("End");
    await expect(names.last()).toHaveText("layer.19999");
    await expect(names.last()).toBeInViewport();
    expect(await names.count()).toBeLessThan(60);

    await page.keyboard.press("/");
    await page.keyboard.type("FLOAT .1234");
    await expect(page.getByRole("status")).toContainText("11 of 20,000 tensors");
    for (const key of ["ArrowDown", "ArrowDown", "Enter"]) await page.keyboard.press(key);
    await expect(explorer.statistic("Mean")).toHaveText("12,340");
    await page.keyboard.press("Escape");
    await expect(explorer.values).toBeHidden();

    await page.getByRole("tab", { name: "Tensors" }).press("ArrowRight");
    await expect(page.getByRole("tabpanel", { name: "Run" })).toBeVisible();
  });

  test("statistics, charts and slices", async ({ explorer }) => {
    const { page } = explorer;
    await explorer.open(SAMPLE);
    await explorer.pick("hidden.weight_quantized");
    await expect(explorer.statistic("Min")).toHaveText("-127");
    await expect(page.getByRole("img", { name: "Histogram" }).locator(".bar")).toHaveCount(64);
    const colours = await page.getByRole("img", { name: "Heat map" }).evaluate((canvas) => {
      const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
      return new Set(new Uint32Array(data.buffer)).size;
    });
    expect(colours).toBeGreaterThan(100);

    await explorer.pick("edges.bias");
    await expect(explorer.values).toContainText("[-0.1 -0.086666666");
    const answers = { "::-15": "[ 0.1 -0.1]", 99: "Check the index", "a b": "as in numpy" };
    for (const [index, answer] of Object.entries(answers)) {
      await page.getByLabel("Values at", { exact: true }).fill(index);
      await explorer.button("Read").click();
      await expect(explorer.values).toContainText(answer);
    }
  });

  test("NaNs, no elements, and the types that numpy lacks", async ({ explorer, site }) => {
    await explorer.open(site.url("oddities.onnx"));
    await explorer.pick("broken");
    await expect(explorer.statistic("NaN / Inf")).toHaveText("1 / 1");
    await explorer.pick("empty");
    await expect(explorer.values).toHaveText("[]");
    const answers = {
      brain: ["[ 1.5 -3. ]", "-3"],
      eighth: ["[1.953125e-03 4.480000e+02]", "0.001953"],
      nibbles: ["[-8 0 7]", "-8"],
    };
    for (const [name, [values, minimum]] of Object.entries(answers)) {
      await explorer.pick(name);
      await expect(explorer.values).toHaveText(values);
      await expect(explorer.statistic("Min")).toHaveText(minimum);
    }
  });

  test("the map lights a tensor's bytes, and leads back to it", async ({ explorer, site }) => {
    await explorer.open(site.url("scattered/model.onnx"));
    const strip = explorer.page.locator(".strip", { hasText: "8 more files" });
    await expect(strip.locator(".shade-3")).toHaveCount(0);
    await strip.locator("i").last().click();
    await expect(explorer.page.locator("#detail-name")).toHaveText("layer.7");
    await expect(strip).toContainText("200 kB of 1.6 MB");
    await expect(strip.locator(".shade-3.selected")).toHaveCount(80);
    await expect(strip.locator(".shade-0")).toHaveCount(560);
  });

  test("a real model opens on few bytes, and a long read can be cancelled", async ({
    explorer,
    serve,
  }) => {
    const { page } = explorer;
    const site = await serve(realModel("minilm").directory, { latency_ms: 10, mbit: 20 });
    await explorer.open(site.url("model.onnx"));
    // The host logs a request, and the page shows it, each in its own time.
    await expect(async () => {
      const requests = (await site.requests()).length;
      expect(await explorer.traffic.textContent()).toMatch(`of 90 MB in ${requests} requests`);
    }).toPass({ timeout: 30_000 });

    // At this rate the read would outlast the test, so only cancelling can end it.
    await site.configure({ mbit: 2 });
    await explorer.pick("embeddings.word_embeddings.weight");
    const progress = page.getByRole("progressbar", { name: "Reading 47 MB" });
    await expect.poll(() => progress.evaluate(({ value }) => value > 0 && value < 1)).toBe(true);
    await explorer.button("Cancel").click();
    await expect(page.locator("#summary")).toHaveText("Cancelled.");
    await expect.poll(() => site.active()).toBe(0);
    expect(await site.bytesSent()).toBeLessThan(40e6);
  });
});

test.describe("actions", () => {
  test("verify", async ({ explorer, site }) => {
    await explorer.open(SAMPLE);
    await explorer.act("Verify", "Verify the model");
    await expect(explorer.page.locator("#verdict")).toHaveText("No problems in 8 tensors.");
    await explorer.open(site.url("markup.onnx"));
    await explorer.act("Verify", "Verify the model");
    await expect(explorer.page.locator("#verdict")).toContainText(`weights in ${MARKUP}`);
  });

  test("run on generated inputs", async ({ explorer }) => {
    await explorer.open(SAMPLE);
    await explorer.tab("Run");
    await explorer.page.getByLabel("Shape").fill("3, 1, 32, 32");
    await explorer.button("Run the model").click();
    await expect(explorer.page.locator(".output .value")).toHaveText("scoresfloat32 3 × 10");
    const runtime = explorer.requested.filter((request) => request.includes("ort-wasm"));
    expect(runtime).toEqual([`${explorer.url}ort/ort-wasm-simd-threaded.wasm`]);
  });

  test("run on typed inputs", async ({ explorer, site }) => {
    const { page } = explorer;
    await explorer.open(site.url("adder.onnx"));
    await explorer.tab("Run");
    await page.getByLabel("Fill").selectOption("Typed values");
    const answers = {
      "1 2": "the shape holds 3 values, but there are 2",
      1.5: "not every value fits int64",
      one: "write the values like",
      "[4, 5, 6]": "[14 25 36]",
      "[1, 2": "a bracket is never closed",
      "1, 2 3": "[11 22 33]",
    };
    for (const [typed, answer] of Object.entries(answers)) {
      await page.getByRole("textbox", { name: "Typed values" }).fill(typed);
      await explorer.button("Run the model").click();
      await expect(page.locator("#outputs")).toContainText(answer);
    }
  });

  test("a run that never ends can be cancelled", async ({ explorer, site }) => {
    const { page } = explorer;
    const run = async (fill) => {
      await page.getByLabel("Fill").selectOption(fill);
      await explorer.button("Run the model").click();
    };
    await explorer.open(site.url("endless.onnx"));
    await explorer.tab("Run");
    await run("Zeros");
    await expect(page.locator(".output pre")).toHaveText("7.");

    // A run that is cancelled before the runtime has it ends without a restart.
    await page.workers()[0].evaluate(async (url) => {
      const { prototype } = (await import(url)).InferenceSession;
      const { run } = prototype;
      prototype.run = function (...given) {
        console.debug("running");
        return run.apply(this, given);
      };
    }, `${explorer.url}ort/ort.wasm.bundle.min.mjs`);
    const started = page.waitForEvent("console", (message) => message.text() === "running");
    await run("Ones");
    await started;
    const restarted = page.waitForEvent("worker");
    await explorer.button("Cancel").click();
    await restarted;
    await explorer.opened();
    await run("Zeros");
    await expect(page.locator(".output pre")).toHaveText("7.");
  });
});

test("markup in a model stays text", async ({ explorer, site }) => {
  const { page } = explorer;
  await explorer.open(site.url("markup.onnx"));
  await explorer.pick("words");
  await expect(explorer.values).toContainText(MARKUP);
  await explorer.pick(`weight${MARKUP}`);
  await expect(explorer.statistic("Mean")).toHaveText("20");
  await explorer.act("Verify", "Verify the model");
  for (const part of ["#overview", "#strips", "#detail-name", "#feeds", "#verdict"]) {
    await expect(page.locator(part)).toContainText(MARKUP);
  }
  await expect(page.locator('img[src="x"], b:text("bold")')).toHaveCount(0);
});

test("dark mode follows the system until it is switched", async ({ explorer }) => {
  const body = explorer.page.locator("body");
  await explorer.page.emulateMedia({ colorScheme: "dark" });
  await expect(body).toHaveCSS("background-color", "rgb(13, 15, 22)");
  await explorer.button("Switch between light and dark").click();
  await expect(body).toHaveCSS("background-color", "rgb(245, 246, 250)");
});

test("every view fits a phone", async ({ explorer }) => {
  const { page } = explorer;
  const width = () => page.evaluate(() => document.documentElement.scrollWidth);
  await page.setViewportSize({ width: 360, height: 740 });
  expect(await width()).toBe(360);
  await explorer.open(SAMPLE);
  for (const tab of ["Run", "Graph", "Verify", "Save", "Tensors"]) {
    await explorer.tab(tab);
    expect(await width()).toBe(360);
  }
  await explorer.pick("edges.weight");
  await expect(page.getByRole("img", { name: "Histogram" })).toBeInViewport();
  await explorer.button("Close").click();
});

test("a site that lacks a file says so", async ({ page, bootedExplorer }) => {
  await page.route("**/manifest.json", (route) => route.fulfill({ status: 404 }));
  await page.goto(bootedExplorer.url);
  await expect(page.getByRole("alert")).toContainText(/manifest.json gave HTTP 404.*Reload/);
});

test("a build leaves nothing of an earlier one but Pyodide", () => {
  const site = join(ROOT, `build/.site-${process.pid}`);
  for (const folder of ["gone", "pyodide"]) {
    mkdirSync(join(site, folder), { recursive: true });
    writeFileSync(join(site, folder, "old.js"), "old");
  }
  runPython("-m", "tools.build_site", site);
  expect(existsSync(join(site, "gone"))).toBe(false);
  expect(readFileSync(join(site, "pyodide/old.js"), "utf8")).toBe("old");
  rmSync(site, { recursive: true });
});
