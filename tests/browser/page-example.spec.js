// examples/page, with loopback servers in place of its own host, the CDN and Hugging Face.

import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../support/site.js";
import { expect, readJson, realModel, test } from "./harness/fixtures.js";

const EXAMPLE = join(ROOT, "examples/page");
const PYODIDE_CDN = /https:\/\/cdn\.jsdelivr\.net\/pyodide\/v([\d.]+)\/full\//;
const SLOW = { timeout: 60_000 };

function layOutHub(folder) {
  mkdirSync(join(folder, "onnx"), { recursive: true });
  const model = join(realModel("minilm-quantized").directory, "model.onnx");
  symlinkSync(model, join(folder, "onnx/model_quantized.onnx"));
  symlinkSync(
    join(realModel("minilm-vocabulary", ".").directory, "vocab.txt"),
    join(folder, "vocab.txt"),
  );
  return folder;
}

function layOutPage(folder, cdn, hub) {
  cpSync(EXAMPLE, folder, { recursive: true });
  const { wheel } = readJson("build/wheel/manifest.json");
  cpSync(join(ROOT, "build/wheel", wheel), join(folder, wheel));
  const environment = {
    HF_ENDPOINT: hub.origin,
    ONNXFS_ORT_URL: cdn.url("node_modules/onnxruntime-web/dist/"),
  };
  const worker = readFileSync(join(EXAMPLE, "worker.js"), "utf8")
    .replace(PYODIDE_CDN, cdn.url("build/site/pyodide/"))
    .replace("ENVIRONMENT = {}", `ENVIRONMENT = ${JSON.stringify(environment)}`);
  writeFileSync(join(folder, "worker.js"), worker);
  return folder;
}

async function expectBest(page, query, sentence) {
  await page.getByLabel("Query").fill(query);
  await page.getByRole("button", { name: "Search" }).click();
  await expect(page.getByRole("listitem").first()).toContainText(sentence, SLOW);
}

/** Runs in the page. Notes each status, and whether there was an answer by then. */
function recordStatuses() {
  window.statuses = [];
  new MutationObserver(() => {
    const text = document.querySelector("[role=status]")?.textContent ?? "";
    window.statuses.push({ text, isAnswered: document.querySelector("li") !== null });
  }).observe(document, { childList: true, subtree: true });
}

test("the page example answers early, and again offline", async ({ page, server }, info) => {
  // Without the browser's HTTP cache, only what the page itself has kept is there offline.
  const uncached = { headers: { "Cache-Control": "no-cache" } };
  const asHub = { hub: "Xenova/all-MiniLM-L6-v2", redirect: "by-size" };
  const hub = await server.serve(layOutHub(info.outputPath("hub")), asHub);
  const cdn = await server.serve(ROOT, uncached);
  const site = await server.serve(layOutPage(info.outputPath("page"), cdn, hub), uncached);
  await page.addInitScript(recordStatuses);

  await test.step("the first visit", async () => {
    await page.goto(site.url("index.html"));
    await expect(page.getByRole("status")).toHaveText("Saved for offline visits", SLOW);
    await expect(page.getByRole("listitem").first()).toContainText("It will rain");
    const statuses = await page.evaluate(() => window.statuses);
    const loading = statuses.filter(({ text }) => text.startsWith("Loading"));
    const megabytes = loading.map(({ text }) => Number(text.match(/[\d.]+/)));
    expect(new Set(megabytes).size).toBeGreaterThan(2);
    expect(Math.max(...megabytes)).toBeLessThan(14);
    expect(statuses.find(({ text }) => text.startsWith("Saving")).isAnswered).toBe(true);
  });

  await Promise.all([hub, cdn, site].map((host) => host.close()));
  await expectBest(page, "a kitten taking a nap", "The cat sleeps");

  await test.step("a second visit, with new words and no hosts", async () => {
    await page.goto("about:blank");
    await page.goto(site.url("index.html"));
    await expectBest(page, "stock market crash", "Shares fell");
    await expectBest(page, "a kitten taking a nap", "The cat sleeps");
    await expect(page.getByRole("status")).toHaveText("Saved for offline visits", SLOW);
  });
});

test("the page example pins the Pyodide that is tested", () => {
  const [, version] = readFileSync(join(EXAMPLE, "worker.js"), "utf8").match(PYODIDE_CDN);
  expect(version).toBe(readJson("package.json").devDependencies.pyodide);
});
