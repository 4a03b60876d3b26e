// What the explorer says about values: stored ones, those in the graph, and those of a run.

import { expect, inspect, SAMPLE, test } from "./demo-fixtures.js";

test("no number is rounded into another", async ({ explorer, site }) => {
  const { page } = explorer;
  await explorer.open(site.url("numbers.onnx"));
  await explorer.pick("tiny");
  await expect(explorer.values).toHaveText("[1.e-05 1.e-12]");
  await explorer.pick("close");
  await expect(explorer.statistic("Min")).toHaveText("1,000.25");
  await expect(explorer.statistic("Max")).toHaveText("1,000.4");
  await explorer.pick("sparse");
  await expect(explorer.statistic("Zeros")).toHaveText("99.6%");
  await explorer.pick("ramp");
  await expect(page.locator("#detail-type")).toContainText("· 1 MB");

  const map = page.getByRole("img", { name: "Heat map" });
  const { width } = await map.boundingBox();
  await map.hover({ position: { x: width - 1.5, y: 0.5 } });
  await expect(page.locator("#summary")).toContainText("[0, 0, 1180] to [0, 5, 1189]: mean");
});

test("the list tells long names apart, and finds shapes", async ({ explorer, site }) => {
  const search = explorer.page.getByLabel("Search tensors");
  await explorer.open(site.url("numbers.onnx"));
  await expect(explorer.names.filter({ hasText: "…" })).toHaveText([/….*11\./, /….*12\./]);
  await explorer.pick("tiny");
  for (const shape of ["840x1190", "840, 1190", "uint8 [1, 840, 1190]", "840 × 1190"]) {
    await search.fill(shape);
    await expect(explorer.names).toHaveText(["ramp"]);
  }
  await search.press("Escape");
  await expect(explorer.rows).toHaveCount(6);
  await expect(explorer.values).toBeVisible();
});

test("statistics are fetched once", async ({ explorer, site }) => {
  await explorer.open(site.url("masked.onnx"));
  const showTable = async () => {
    await explorer.pick("table");
    await expect(explorer.statistic("Max")).toHaveText("3,999,999");
    await site.waitIdle();
    return site.bytesSent();
  };
  const before = await showTable();
  await explorer.pick("axes");
  await expect(explorer.values).toHaveText("[2]");
  expect((await showTable()) - before).toBeLessThan(100_000);
});

test("Constant nodes are parameters, under their names", async ({ explorer, site }) => {
  await explorer.open(site.url("constants.onnx"));
  await expect(explorer.page.locator("#facts")).toContainText("Parameters602");
  await expect(explorer.names).toHaveText(["table", "sizes"]);
  await explorer.pick("sizes");
  await expect(explorer.values).toHaveText("[30 20]");
});

test("from a tensor to its nodes, and to the part up to a value", async ({
  explorer,
}, testInfo) => {
  const { page } = explorer;
  const follow = (operator, name) =>
    page.getByRole("group", { name: operator }).getByRole("button", { name, exact: true }).click();
  await explorer.open(SAMPLE);
  await explorer.pick("edges.weight");
  await follow("Conv", "edges");
  await follow("Relu", "active");
  await expect(page.getByRole("group", { name: "MaxPool" })).toContainText("strides=[4, 4]");

  await explorer.button("Save up to here").click();
  const link = page.getByRole("link", { name: "Download" });
  const part = await explorer.download(link, testInfo.outputPath());
  expect(inspect("operators", part)).toBe("['Conv', 'Relu']");

  await explorer.button("Run up to here").click();
  await expect(page.locator(".output .value")).toHaveText("activefloat32 1 × 16 × 32 × 32");
  await expect(explorer.statistic("Min").last()).toHaveText("0");
  await expect(explorer.traffic).toHaveText(/^Fetched (?!571)[\d.]+ of 571 kB/);
});

test("a run takes what the page prints, and gives every value", async ({
  explorer,
  site,
}, testInfo) => {
  const { page } = explorer;
  const field = (name) => page.getByRole("group", { name, exact: true });
  const type = async (name, text) => {
    await field(name).getByLabel("Fill").selectOption("Typed values");
    await field(name).getByRole("textbox", { name: "Typed values" }).fill(text);
  };
  await page.setViewportSize({ width: 360, height: 740 });
  // On a link without a limit, a slow machine is right to fetch the whole table.
  await site.configure({ mbit: 10 });
  await explorer.open(site.url("masked.onnx"));
  await explorer.tab("Run");
  await field("ids").getByLabel("Shape").fill("1, 5");
  await expect(field("mask").getByLabel("Shape")).toHaveValue("1, 5");

  await type("ids", "[[1 2 3]]");
  await explorer.button("Run the model").click();
  await expect(page.locator(".output .value")).toHaveText("yfloat32 1 × 3 × 400");
  await expect(page.getByText("Ran in")).toBeInViewport();
  expect(await site.bytesSent()).toBeLessThan(2e6);

  await type("mask", "[true, False, true]");
  await type("other", "1.e-05 nan 0");
  await explorer.button("Run the model").click();
  await expect(explorer.statistic("NaN / Inf")).toHaveText("400 / 0");
  await page.getByLabel("Output values at").fill("0, :, -1");
  await explorer.button("Read").click();
  await expect(page.locator(".output pre")).toHaveText("[ 799. nan 1599.]");
  const file = await explorer.download(explorer.button("Download as .npy"), testInfo.outputPath());
  expect(inspect("ends", file)).toBe("((1, 3, 400), 400.0, 1599.0)");
});
