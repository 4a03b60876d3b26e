// Find the system's Firefox, which Playwright cannot drive.
// As a script, exit with 1 if there is none.

import { onPath } from "./programs.js";

export function findFirefox() {
  return process.env.FIREFOX || onPath("firefox-esr", "firefox")[0];
}

export async function launchFirefox() {
  const { launch } = await import("puppeteer-core");
  return launch({ browser: "firefox", executablePath: findFirefox() });
}

if (process.argv[1] === import.meta.filename) process.exit(findFirefox() ? 0 : 1);
