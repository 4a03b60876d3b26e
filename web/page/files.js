// Files from the user's computer, picked or dropped, as a Map of relative path to File.

import { byId } from "./dom.js";

/** Calls `receive` with a promise, since walking a dropped folder takes time and can fail. */
export function onFiles(receive) {
  for (const kind of ["files", "folder"]) {
    const input = byId(`${kind}-input`);
    byId(`choose-${kind}`).onclick = () => input.click();
    input.onchange = () => {
      const entries = [...input.files].map((file) => [file.webkitRelativePath || file.name, file]);
      // Otherwise choosing the same file again would not count as a change.
      input.value = "";
      if (entries.length) receive(Promise.resolve(new Map(entries)));
    };
  }

  const whileDragging = (isOver, handle) => (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    byId("drop-veil").hidden = !isOver;
    handle?.(event.dataTransfer);
  };
  document.ondragover = whileDragging(true);
  byId("drop-veil").ondragleave = whileDragging(false);
  document.ondrop = whileDragging(false, ({ items }) => receive(dropped([...items])));
}

async function dropped(items) {
  const found = items
    .filter((item) => item.kind === "file")
    .map((item) => {
      const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
      return entry?.isDirectory ? walk(entry) : [[file.name, file]];
    });
  return new Map((await Promise.all(found)).flat());
}

async function walk(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise(entry.file.bind(entry))]];
  const reader = entry.createReader();
  const children = [];
  // A folder is listed in batches, and an empty one ends it.
  for (;;) {
    const batch = await new Promise(reader.readEntries.bind(reader));
    if (!batch.length) return (await Promise.all(children.map(walk))).flat();
    children.push(...batch.filter((child) => !child.name.startsWith(".")));
  }
}

/** Where each of a model's data files belongs among the files that it was opened with. */
const dataPaths = ({ path = "", files }) => files.map((file) => path.replace(/[^/]*$/, "") + file);

/** Those of `files` that the model reads. */
export function usedBy(model, files = new Map()) {
  const paths = new Set([model.path, ...dataPaths(model)]);
  return new Map([...files].filter(([path]) => paths.has(path)));
}

/** The data files of an open model that are among `picked`, unless that holds a model itself. */
export function dataFor(model, picked) {
  const names = [...picked.keys()];
  if (names.some((name) => /\.onnx$/i.test(name))) return new Map();
  const endsAlike = (a, b) => `/${a}`.endsWith(`/${b}`) || `/${b}`.endsWith(`/${a}`);
  const paths = dataPaths(model);
  const pairs = names.flatMap((name) => {
    const matches = paths.filter((_, at) => endsAlike(name, model.files[at]));
    return matches.length === 1 ? [[matches[0], picked.get(name)]] : [];
  });
  return new Map(pairs);
}

/** The names of the files that are no longer as they were chosen, which only a read shows. */
export async function changedAmong(files) {
  const changed = [];
  for (const [name, file] of files) {
    const reader = file.stream().getReader();
    try {
      await reader.read();
      await reader.cancel();
    } catch {
      changed.push(name);
    }
  }
  return changed;
}
