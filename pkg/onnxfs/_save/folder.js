// A directory handle whose changes happen in order, even if their caller has stopped waiting.
// Evaluates to a function of the handle.
(directory) => {
  let queue = Promise.resolve();
  let writable;
  let writing;
  let unlock;
  // The directory, its parent, and so on.
  let lineage = [directory];

  // Pyodide waits for ever on a rejection that it does not take for an error, and it does not
  // recognise a QuotaExceededError.
  const asPlainError = ({ name, message }) => {
    throw Object.assign(new Error(message), { name });
  };

  const inOrder =
    (action) =>
    (...values) => {
      const result = queue.then(() => action(...values)).catch(asPlainError);
      queue = result.catch(() => {});
      return result;
    };

  const unlessMissing = (error) => {
    if (error.name !== "NotFoundError") throw error;
  };

  const remove = (name) => directory.removeEntry(name).catch(unlessMissing);

  return {
    lock: inOrder(
      (key) =>
        new Promise((locked, failed) => {
          const hold = () =>
            new Promise((release) => {
              unlock = release;
              locked();
            });
          navigator.locks.request(key, hold).catch(failed);
        }),
    ),

    async names() {
      const names = [];
      for await (const name of directory.keys()) names.push(name);
      return names;
    },

    // The names that lead to the directory, if it is in the origin private file system.
    async locate() {
      const root = await navigator.storage.getDirectory().catch(() => {});
      const names = await root?.resolve(directory);
      if (!names) return [];
      lineage = [root];
      for (const name of names) lineage.unshift(await lineage[0].getDirectoryHandle(name));
      return names;
    },

    async neighbours() {
      const paths = [];
      for (const [height, folder] of lineage.entries()) {
        for await (const { kind, name } of folder.values()) {
          if (kind === "file") paths.push("../".repeat(height) + name);
        }
      }
      return paths;
    },

    kind: (name) =>
      directory.getFileHandle(name).then(
        () => "file",
        (error) =>
          error.name === "TypeMismatchError" ? "other" : (unlessMissing(error) ?? "absent"),
      ),

    file(path) {
      const parts = path.split("/");
      return lineage[parts.length - 1].getFileHandle(parts.at(-1)).then(
        (handle) => handle.getFile(),
        (error) => (error.name === "TypeMismatchError" ? undefined : unlessMissing(error)),
      );
    },

    create: inOrder(async (name) => {
      writable = await (await directory.getFileHandle(name, { create: true })).createWritable();
    }),

    // Waits only for the write before, so the next block is read while this one is stored.
    write: inOrder(async (bytes) => {
      await writing;
      writing = writable.write(bytes);
      writing.catch(() => {});
    }),

    finish: inOrder(async () => {
      await writing;
      await writable.close();
    }),

    rename: inOrder(async (name, newName) =>
      (await directory.getFileHandle(name)).move(directory, newName),
    ),

    remove: inOrder(remove),

    close: inOrder(async (temporary) => {
      await writable?.abort().catch(() => {});
      await Promise.allSettled(temporary.map(remove));
      unlock?.();
    }),
  };
};
