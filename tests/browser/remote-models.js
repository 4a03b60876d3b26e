import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ROOT } from "../support/site.js";
import { test as base } from "./harness/fixtures.js";

export const CHECKS = "tests.browser.remote_checks";
export const PATHS = ["single/model.onnx", "external/model.onnx"];

/** Run statements with tests/remote/models.py and `folder` in scope. */
export function withModels(folder, statements) {
  const start = "import pathlib, sys; folder = pathlib.Path(sys.argv[1])";
  const code = `${start}; from tests.remote.models import *; ${statements}`;
  execFileSync(join(ROOT, ".venv/bin/python"), ["-c", code, folder], { cwd: ROOT });
}

export const test = base.extend({
  models: [
    // biome-ignore lint/correctness/noEmptyPattern: Playwright reads the pattern for dependencies
    async ({}, use) => {
      const folder = mkdtempSync(join(tmpdir(), "onnxfs-remote-"));
      withModels(
        folder,
        `publish(folder / "single", weights()); \
        publish(folder / "external", weights(), "model.data"); \
        publish(folder / "scattered", scattered_weights(), "{:.1}.data")`,
      );
      await use(folder);
      rmSync(folder, { recursive: true });
    },
    { scope: "worker" },
  ],
});
