// One explorer page for all of the demo's tests, since each boot of Python takes seconds.

import { join } from "node:path";
import { runPython, startPython } from "../support/site.js";
import { test as base, expect as baseExpect, writtenBy } from "./harness/fixtures.js";

export const expect = baseExpect.configure({ timeout: 30_000 });
export const DESKTOP = { width: 1440, height: 900 };

export const SAMPLE = "models/sample.onnx";

/** What a function of demo_models.py says about a file. */
export function inspect(name, path) {
  const code = `import sys, tests.browser.demo_models as m; print(m.${name}(sys.argv[1]))`;
  return runPython("-c", code, path).trim();
}

class Explorer {
  /** Every URL that the page or its worker has asked for. */
  requested = [];
  errors = [];

  constructor(page, url) {
    this.page = page;
    this.url = url;
    this.rows = page.locator("#rows").getByRole("row");
    this.names = this.rows.locator(".key");
    this.traffic = page.locator("#traffic");
    this.values = page.locator("#values");
    this.alert = page.getByRole("alert");
    page.context().on("request", (request) => this.requested.push(request.url()));
    page.on("pageerror", (error) => this.errors.push(error.message));
  }

  button(name) {
    return this.page.getByRole("button", { name, exact: true });
  }

  statistic(name) {
    return this.page.locator(`.statistics dt:text-is("${name}") + dd`);
  }

  async submit(address) {
    await this.page.getByLabel("Model address").fill(address);
    await this.button("Open").click();
  }

  async open(address) {
    await this.submit(address);
    await this.opened();
  }

  async opened() {
    await expect(this.page.getByRole("tablist")).toBeVisible({ timeout: 90_000 });
    await expect(this.page.locator("#outcome")).toHaveAttribute("aria-busy", "false");
  }

  /** Click what starts a download, and keep the file in `folder` under `name`, or else its own. */
  async download(target, folder, name) {
    const [download] = await Promise.all([this.page.waitForEvent("download"), target.click()]);
    const path = join(folder, name ?? download.suggestedFilename());
    await download.saveAs(path);
    return path;
  }

  async choose(button, paths) {
    const chooser = this.page.waitForEvent("filechooser");
    await this.button(button).click();
    await (await chooser).setFiles(paths);
  }

  /** Drag from the computer's own file manager, which a synthetic event cannot do for a folder. */
  async drop(...files) {
    const session = await this.page.context().newCDPSession(this.page);
    const data = { items: [], files, dragOperationsMask: 1 };
    for (const type of ["dragEnter", "dragOver", "dragOver", "drop"]) {
      await session.send("Input.dispatchDragEvent", { type, x: 400, y: 300, data });
    }
    await session.detach();
  }

  pick(name) {
    return this.names.getByText(name, { exact: true }).click();
  }

  tab(name) {
    return this.page.getByRole("tab", { name }).click();
  }

  async act(tab, button) {
    await this.tab(tab);
    await this.button(button).click();
  }
}

export const test = base.extend({
  models: writtenBy("tests.browser.demo_models"),

  /** Served by the server of `make demo`, one folder up, so that the site is under a sub-path. */
  bootedExplorer: [
    async ({ browser }, use) => {
      const { line, stop } = await startPython("tools.range_server", "build");
      const page = await browser.newPage({ viewport: DESKTOP });
      const explorer = new Explorer(page, `${line.split(" ").at(-1)}site/`);
      await page.goto(explorer.url);
      await use(explorer);
      await page.close();
      stop();
    },
    { scope: "worker" },
  ],

  async explorer({ bootedExplorer: explorer }, use) {
    await use(explorer);
    await explorer.page.setViewportSize(DESKTOP);
    await explorer.page.getByRole("link", { name: "onnxfs" }).click();
    // Going home clears the address, which must not happen after the next test has typed one.
    await expect(explorer.page.getByLabel("Model address")).toHaveValue("");
    await expect(explorer.page.locator("body")).toHaveAttribute("data-state", "welcome");
    expect(explorer.errors.splice(0)).toEqual([]);
  },

  async site({ serve, models }, use) {
    await use(await serve(models));
  },
});
