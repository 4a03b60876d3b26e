// Find the Chromium to test in. As a script, exit with 1 if there is none.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "@playwright/test";

export const CHROMIUM_ARGS = ["--disable-gpu", "--disable-quic"];

export function findChromium() {
  const onPath = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) =>
    process.env.PATH.split(delimiter).map((directory) => join(directory, name)),
  );
  return process.env.CHROMIUM || [...onPath, chromium.executablePath()].find(existsSync);
}

if (process.argv[1] === import.meta.filename) process.exit(findChromium() ? 0 : 1);
