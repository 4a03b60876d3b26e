// Find the Chromium to test in. As a script, exit with 1 if there is none.

import { existsSync } from "node:fs";
import { chromium } from "@playwright/test";
import { onPath } from "./programs.js";

export const CHROMIUM_ARGS = ["--disable-gpu", "--disable-quic"];

export function findChromium() {
  const installed = onPath("chromium", "chromium-browser", "google-chrome");
  return process.env.CHROMIUM || [...installed, chromium.executablePath()].find(existsSync);
}

if (process.argv[1] === import.meta.filename) process.exit(findChromium() ? 0 : 1);
