// A directory handle whose changes happen in order, even if their caller has stopped waiting.
// Evaluates to a function of the handle.
(directory) => {
  let queue = Promise.resolve();
  let writable;
  let writing;
  let unlock;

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

    kind: (name) =>
      directory.getFileHandle(name).then(
        () => "file",
        (error) =>
          error.name === "TypeMismatchError" ? "other" : (unlessMissing(error) ?? "absent"),
      ),

    file: async (name) => (await directory.getFileHandle(name)).getFile(),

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

    close: inOrder(async (litter) => {
      await writable?.abort().catch(() => {});
      await Promise.allSettled(litter.map(remove));
      unlock?.();
    }),
  };
};
