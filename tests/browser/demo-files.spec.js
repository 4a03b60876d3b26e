// What the explorer does with addresses, with the user's own files, and with downloads.

import { cpSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, inspect, SAMPLE, test } from "./demo-fixtures.js";

test("each wrong address has its own advice, and leaves the model open", async ({
  explorer,
  site,
}) => {
  await explorer.open(SAMPLE);
  const advice = {
    "htp://localhost/m.onnx": "htp:// is not known",
    "s3://bucket/m.onnx": "presigned https:// link",
    "file:///home/m.onnx": "Choose the model with Files…",
    "localhost:8000/m.onnx": "Put https:// before it",
    [site.url("absent.onnx")]: /Nothing is at this address.*404\)\..*Check its spelling/,
  };
  for (const [address, text] of Object.entries(advice)) {
    await explorer.submit(address);
    await expect(explorer.alert).toContainText(text);
    await expect(explorer.alert).not.toContainText(/data file|\w=/);
  }
  await expect(explorer.page).toHaveURL(`${explorer.url}#model=${SAMPLE}`);
  await explorer.pick("edges.weight");
  await expect(explorer.statistic("Max")).toHaveText("0.07823");
});

test("a host without ranges is named as the reason during the download", async ({
  explorer,
  site,
}) => {
  const notice = explorer.page.getByText("does not serve parts of a file");
  await explorer.open(site.url("masked.onnx"));
  await expect(notice).toBeHidden();
  await site.configure({ ignore_range: true, stall: { after: 100_000 } });
  await explorer.submit(site.url("masked.onnx"));
  await expect(notice).toBeVisible();
  await expect(explorer.page.getByRole("progressbar", { name: "Opening" })).toBeVisible();
});

test("a missing data file is named at once, and completes the model", async ({
  explorer,
  models,
  serve,
}, testInfo) => {
  const model = join(models, "sample/sample.onnx");
  cpSync(model, testInfo.outputPath("sample.onnx"));
  const site = await serve(testInfo.outputPath());
  await explorer.choose("Files…", `${model}.data`);
  await expect(explorer.alert).toContainText("Choose the model together with its data");

  for (const open of [() => explorer.drop(model), () => explorer.open(site.url("sample.onnx"))]) {
    await open();
    await expect(explorer.alert).toContainText(/A data file is missing.*sample.onnx.data/);
    await expect(explorer.alert).not.toContainText(/\w=/);
    await explorer.choose("Files…", `${model}.data`);
    await expect(explorer.alert).toHaveCount(0);
    await explorer.pick("edges.weight");
    await expect(explorer.statistic("Max")).toHaveText("0.07823");
  }
});

test("verify follows a file that is cut and repaired, and groups by cause", async ({
  explorer,
  models,
}, testInfo) => {
  const [model, data] = ["many.onnx", "many.data"].map((name) => {
    cpSync(join(models, name), testInfo.outputPath(name));
    return testInfo.outputPath(name);
  });
  const whole = readFileSync(data);
  const verdict = explorer.page.locator("#verdict");
  const verify = async (text) => {
    await explorer.act("Verify", "Verify the model");
    await expect(verdict).toContainText(text);
  };
  const choose = async (paths) => {
    await explorer.choose("Files…", paths);
    await expect(verdict).toBeEmpty();
    await explorer.opened();
  };
  await choose([model, data]);
  await verify("No problems");
  truncateSync(data, 10);
  await verify("many.data has changed since you chose it");
  await choose(data);
  await verify(/101 problems.*too short.*The same goes for 100 more/);
  await expect(verdict.getByRole("alert")).toHaveCount(1);
  writeFileSync(data, whole);
  await verify("Choose or drop it again");
  await choose(data);
  await verify("No problems");
});

const layouts = { "One file": "sample (1).onnx", "Model and data file": "sample (1).zip" };
for (const [layout, renamed] of Object.entries(layouts)) {
  test(`a copy as ${layout.toLowerCase()} survives renaming`, async ({ explorer }, testInfo) => {
    const { page } = explorer;
    const link = page.getByRole("link", { name: "Download" });
    writeFileSync(testInfo.outputPath("sample.onnx.data"), Buffer.alloc(600_000));
    await explorer.open(SAMPLE);
    await explorer.tab("Save");
    await page.getByLabel(layout).check();
    for (const name of ["sample.onnx", ".sample 10:30.onnx"]) {
      await page.getByLabel("File name").fill(name);
      await expect(link).toHaveCount(0);
      await explorer.button("Save a copy").click();
      const path = await explorer.download(link, testInfo.outputPath(), renamed);
      expect(inspect("is_sample", path)).toBe("True");
    }
  });
}
