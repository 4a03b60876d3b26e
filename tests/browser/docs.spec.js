import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../support/site.js";
import { expect, test } from "./harness/fixtures.js";

for (const name of readdirSync(join(ROOT, "docs")).filter((file) => file.endsWith(".md"))) {
  const markdown = readFileSync(join(ROOT, "docs", name), "utf8");
  if (!markdown.includes("<!-- browser -->")) continue;

  test(`the examples of ${name} run in a browser`, async ({ python, repository }) => {
    const py = await python({ fresh: true });
    const model_url = repository.url("build/site/models/sample.onnx");
    const names = await py.call("tests.docs.examples:run_in_browser", { markdown, model_url });
    expect(names).toContain("js");
  });
}
