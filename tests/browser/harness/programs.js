import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

/** The paths of those of these programs that are on PATH. */
export function onPath(...names) {
  const directories = process.env.PATH.split(delimiter);
  return names.flatMap((name) => directories.map((path) => join(path, name))).filter(existsSync);
}
