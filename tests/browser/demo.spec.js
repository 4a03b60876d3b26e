import { startPython } from "../support/site.js";
import { expect, test } from "./harness/fixtures.js";

let demo;
test.beforeAll(async () => {
  demo = await startPython("tools.range_server", "build/site");
});
test.afterAll(() => demo.stop());

test("the demo lists the sample's tensors and reads one, with no CDN", async ({ page }) => {
  const address = new URL(demo.line.split(" ").at(-1));
  const origins = new Set();
  page.context().on("request", (request) => origins.add(new URL(request.url()).origin));

  await page.goto(address.href);
  await expect(page.getByRole("status")).not.toContainText("Starting", { timeout: 90_000 });
  await expect(page.getByRole("status")).toHaveText("8 tensors");
  await page.getByRole("button", { name: "flatten.shape" }).click();

  await expect(page.locator("#values")).toHaveText("flatten.shape = [ -1 1024]");
  expect([...origins]).toEqual([address.origin]);
});
