// The example notebook, and files on the drive, in real JupyterLite.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT, runPython } from "../support/site.js";
import { expect as baseExpect, readJson, test } from "./harness/fixtures.js";

const expect = baseExpect.configure({ timeout: 90_000 });
const SITE = join(ROOT, "build/notebooks");

test.use({ viewport: { width: 1200, height: 2900 } });
test.describe.configure({ timeout: 300_000 });
test.beforeAll(() => runPython("-m", "tools.build_notebooks"));

/** The output of the cell whose source holds `text`, once it has run. */
async function outputOf(page, text) {
  const cell = page.locator(".jp-CodeCell", { hasText: text }).last();
  await expect(cell.locator(".jp-InputPrompt")).toHaveText(/\d/);
  return cell.locator(".jp-OutputArea");
}

/** Run `code` in a new last cell, and give its output. */
async function run(page, code) {
  const editor = page.locator(".jp-CodeCell .cm-content").last();
  await page.locator(".jp-Notebook-footer").click();
  await expect(editor).toHaveText(""); // Until the new cell is drawn, the last is an old one.
  await editor.fill(code);
  await page.keyboard.press("Control+Enter");
  return outputOf(page, code.split("\n").at(-1));
}

test("the tour runs offline, and files on the drive open and save", async ({ page, serve }) => {
  const site = await serve(join(SITE, ".."));
  const strays = [];
  await page.context().route(
    (url) => url.origin !== site.origin,
    (route) => {
      strays.push(route.request().url());
      return route.abort();
    },
  );
  await page.goto(site.url("notebooks/lab/index.html?path=tour.ipynb"));
  await page.getByText("Python (Pyodide) | Idle").waitFor({ timeout: 90_000 });

  await test.step("the tour", async () => {
    await page.getByRole("menuitem", { name: "Run", exact: true }).click();
    await page.getByRole("menuitem", { name: "Run All Cells", exact: true }).click();
    await expect(await outputOf(page, "models/sample.onnx")).toContainText("[batch, 1, 32, 32]");
    await expect(await outputOf(page, "spectrum = ")).toContainText("float32[1024, 128]");
    const summary = await outputOf(page, "summary_async");
    await expect(summary.getByRole("img", { name: "Histogram" })).toBeVisible();
    await expect(summary.getByAltText("Heat map")).toHaveJSProperty("naturalWidth", 128);
    await expect(await outputOf(page, "np.s_")).toContainText("(4, 128): fetched 2,0");
    await expect(await outputOf(page, "model.session_async")).toContainText(/class \d scores 0/);
    await expect(await outputOf(page, "save_async")).toContainText("edited.onnx.data");
    await expect(await outputOf(page, "edited.session")).toContainText("class 7 scores 1.00");
  });

  await test.step("an uploaded model, with blocking calls and a bar", async () => {
    const chooser = page.waitForEvent("filechooser");
    await page.getByRole("button", { name: "Upload Files" }).click();
    const names = ["sample.onnx", "sample.onnx.data"];
    await (await chooser).setFiles(names.map((name) => join(SITE, "models", name)));
    for (const name of names) {
      await page.locator(".jp-DirListing").getByText(name, { exact: true }).waitFor();
    }
    const output = await run(
      page,
      `await micropip.install("tqdm")
weights = onnxfs.load_weights("sample.onnx", progress=True)
print("equal:", sum(np.array_equal(weights[k], v) for k, v in model.read().items()))`,
    );
    await expect(output).toContainText("equal: 8");
    await expect(output).toContainText("100%");
  });

  await test.step("saving over a model on the drive", async () => {
    const output = await run(
      page,
      `onnxfs.save(onnxfs.open("sample.onnx"), "sample.onnx", replace={"head.bias": bias})
onnxfs.save(onnxfs.open("sample.onnx"), "sample.onnx", embed=True)
saved = onnxfs.load_weights("sample.onnx")
print("equal:", sum(np.array_equal(saved[k], v) for k, v in edited.read().items()))`,
    );
    await expect(output).toContainText("equal: 8");
  });

  await test.step("closing a model does not write it back", async () => {
    const output = await run(
      page,
      `from pathlib import Path
with onnxfs.open("sample.onnx"):
    Path("sample.onnx").write_text("newer")
print("holds:", Path("sample.onnx").read_bytes()[:5])`,
    );
    await expect(output).toContainText("holds: b'newer'");
  });

  await test.step("the recipe for a package that requires onnxruntime", async () => {
    const { packages } = readJson("build/pyodide/pyodide-lock.json");
    const wheel = (name) => site.url(`pyodide/${packages[name].file_name}`);
    const recipes = readFileSync(join(ROOT, "docs/recipes.md"), "utf8");
    // This site stands in for the package index and the CDN.
    const recipe = recipes
      .match(/```py\n(.*?)\n```/s)[1]
      .replace("https://example.com/", site.url("notebooks/wheel/"))
      .replace('install("magika")', `install("${wheel("magika")}")`);
    const output = await run(
      page,
      `import os
os.environ["ONNXFS_ORT_URL"] = "${site.url("notebooks/ort/")}"
await micropip.install("${wheel("click")}")
${recipe}`,
    );
    await expect(output).toContainText("type: csv");
  });

  expect(strays).toEqual([]);
});
