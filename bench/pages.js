// node bench/pages.js ROOT_URL [--onnx]
// Reads lines of ["module:function", arguments], calls each in a fresh page of one Chromium, and
// answers with a line of JSON.

import { createInterface } from "node:readline";
import { launch } from "puppeteer-core";
import { CHROMIUM_ARGS, findChromium } from "../tests/browser/harness/chromium.js";

const args = process.getuid?.() === 0 ? [...CHROMIUM_ARGS, "--no-sandbox"] : CHROMIUM_ARGS;
// Reporting each request to a driver would cost more than making it.
const browser = await launch({ executablePath: findChromium(), args, networkEnabled: false });
try {
  for await (const line of createInterface({ input: process.stdin })) {
    const page = await browser.newPage();
    await page.goto(`${process.argv[2]}tests/browser/harness/index.html`);
    await page.evaluate((onnx) => harness.boot({ onnx }), process.argv.includes("--onnx"));
    const result = await page.evaluate((call) => harness.call(...call), JSON.parse(line));
    await page.close();
    console.log(JSON.stringify(result));
  }
} finally {
  await browser.close();
}
