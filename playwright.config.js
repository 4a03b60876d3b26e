import { defineConfig } from "@playwright/test";
import { CHROMIUM_ARGS, findChromium } from "./tests/browser/harness/chromium.js";

// Named once, by the main process, so that runs side by side do not clear each other's results.
process.env.ONNXFS_RESULTS ??= `build/test-results/${process.pid}`;

export default defineConfig({
  testDir: "tests/browser",
  outputDir: process.env.ONNXFS_RESULTS,
  preserveOutput: "failures-only",
  reporter: "list",
  timeout: 120_000,
  // Each worker would boot interpreters of its own, and disturb the tests that measure time.
  workers: 1,
  use: { launchOptions: { executablePath: findChromium(), args: CHROMIUM_ARGS } },
});
