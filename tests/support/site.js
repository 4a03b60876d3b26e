// The test server's client for Node: like site.py, with every query a method to await.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";

export const ROOT = resolve(import.meta.dirname, "../..");
const PYTHON = join(ROOT, ".venv/bin/python");

/** Run the project's Python to its end, and give what it printed. */
export function runPython(...args) {
  return execFileSync(PYTHON, args, { cwd: ROOT, encoding: "utf8" });
}

/** Run a server module in the project's Python, and wait for the first line it prints. */
export async function startPython(module, ...args) {
  const child = spawn(PYTHON, ["-m", module, ...args], {
    cwd: ROOT,
    stdio: ["pipe", "pipe", "inherit"],
  });
  const [line] = await once(createInterface(child.stdout), "line");
  return { line, stop: () => child.kill() };
}

export async function startServer() {
  const { line: controlUrl, stop } = await startPython("tests.support.server");
  async function serve(directory, behaviour = {}) {
    const command = { action: "serve", directory: resolve(directory), behaviour };
    return new Site(controlUrl, ...(await sendCommand(controlUrl, command)));
  }
  return { controlUrl, serve, stop };
}

async function sendCommand(controlUrl, command) {
  const response = await fetch(controlUrl, { method: "POST", body: JSON.stringify(command) });
  const { result, error } = await response.json();
  if (error) throw new Error(`the test server refused: ${error}`);
  return result;
}

class Site {
  constructor(controlUrl, origin, otherOrigin) {
    this.controlUrl = controlUrl;
    this.origin = origin;
    this.otherOrigin = otherOrigin;
  }

  url(path = "") {
    return `${this.origin}/${path}`;
  }

  async requests() {
    return (await this.#send("traffic")).requests;
  }

  async bytesSent() {
    return (await this.requests()).reduce((total, request) => total + request.sent, 0);
  }

  async active() {
    return (await this.#send("traffic")).active;
  }

  waitIdle(timeout = 5) {
    return this.#send("wait_idle", { timeout });
  }

  configure(behaviour) {
    return this.#send("configure", { behaviour });
  }

  reset() {
    return this.#send("reset");
  }

  close() {
    return this.#send("close");
  }

  #send(action, details) {
    return sendCommand(this.controlUrl, { action, site: this.origin, ...details });
  }
}
