import { cpSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { ROOT } from "../support/site.js";
import { expect, THREADS, test } from "./harness/fixtures.js";

const checks = (name) => `tests.browser.storage_checks:${name}`;
const filesIn = (directory) => readdirSync(directory).map((name) => join(directory, name));

// A browser tells a change by the date, and a copy made now could share its date with the change.
const copySound = (samples, folder) =>
  cpSync(join(samples.directory, "sound"), folder, { recursive: true, preserveTimestamps: true });

const CHANGES = {
  truncated: (path) => truncateSync(path, 10),
  deleted: (path) => rmSync(path),
  rewritten: (path) => writeFileSync(path, readFileSync(path).reverse()),
};

// Picks a copy of the sound sample, runs `open` on it, changes one file, and runs `check`.
async function forEachChange(py, samples, info, open, check) {
  for (const [name, change] of Object.entries(CHANGES)) {
    for (const file of ["w.bin", "model.onnx"]) {
      const folder = info.outputPath(`${name}-${file}`);
      copySound(samples, folder);
      await py.run(open, { picked: await py.pick(filesIn(folder)), file });
      change(join(folder, file));
      await test.step(`${file} is ${name}`, check);
    }
  }
}

for (const where of THREADS) {
  for (const modern of [true, false]) {
    test.describe(`${where}, ${modern ? "with" : "without"} JSPI and BYOB`, () => {
      const options = { where, jspi: modern, byob: modern };

      test("values, handles and URLs keep the contract", async ({ python, samples }) => {
        const py = await python(options);
        expect(await py.call(checks("sources_keep_contract"), { url: samples.url })).toEqual({
          runtime: where === "main" ? "page" : "worker",
          file_system: true,
          can_block: modern || where === "worker",
          can_map: false,
          threads: false,
        });
      });

      test("a picked folder keeps the contract", async ({ python, samples }) => {
        const py = await python(options);
        const js_picked = await py.pick(samples.directory);
        await py.call(checks("picked_folder_keeps_contract"), { js_picked });
        await py.call(checks("wrong_values_name_the_remedy"), { js_picked });
      });

      test("verify reports a picked file that changed", async ({ python, samples }, info) => {
        const py = await python(options);
        const open = `
          import onnxfs
          model = await onnxfs.open_async(picked)
          assert not await model.verify_async()`;
        await forEachChange(py, samples, info, open, async () => {
          expect(await py.run("repr(await model.verify_async())")).toContain("SourceChangedError");
        });
      });

      test("blob: URLs open", async ({ python }) => {
        await (await python(options)).call(checks("blob_urls_open"));
      });

      test("a picked file that changes is an error", async ({ python, samples }, info) => {
        const py = await python(options);
        copySound(samples, info.outputPath("m"));
        const picked = await py.pick(filesIn(info.outputPath("m")));
        await py.run("import onnxfs; model = await onnxfs.open_async(picked)", { picked });
        writeFileSync(info.outputPath("m/w.bin"), Buffer.alloc(200_000));
        await expect(py.run("await model.read_async()")).rejects.toThrow("SourceChangedError");
        const blocks = modern || where === "worker";
        const error = blocks ? "SourceChangedError" : "read_async";
        await expect(py.run("model.read()")).rejects.toThrow(error);
      });
    });
  }

  test.describe(where, () => {
    const fileSystems = ["memfs", "idbfs", "opfs", ...(where === "worker" ? ["workerfs"] : [])];
    for (const name of fileSystems) {
      test(`${name} keeps the contract`, async ({ python }) => {
        await (await python({ where })).call(checks("file_system_keeps_contract"), { name });
      });
    }

    test("files or a folder from an input open as they are", async ({ python, samples }) => {
      const py = await python({ where });
      const sound = join(samples.directory, "sound");
      for (const paths of [filesIn(sound), sound]) {
        await py.call(checks("selection_opens_as_it_is"), { js_picked: await py.pick(paths) });
      }
    });

    for (const check of ["a_folders_other_files_are_out_of_reach", "changed_values_are_errors"]) {
      test(check.replaceAll("_", " "), async ({ python }) => {
        await (await python({ where })).call(checks(check));
      });
    }

    test("names need no file system", async ({ python, samples }, info) => {
      copySound(samples, info.outputPath("m"));
      const name = relative(join(ROOT, "tests/browser/harness"), info.outputPath("m/model.onnx"));
      await (await python({ where })).call(checks("names_need_no_file_system"), { name });
    });
  });
}

test("a changed file on WORKERFS is an error, not a crash", async ({ python, samples }, info) => {
  const py = await python();
  copySound(samples, info.outputPath("m"));
  const picked = await py.pick(filesIn(info.outputPath("m")));
  const code = `
    import onnxfs
    from tests.browser.storage_kinds import mount, new_folder
    model = onnxfs.open(mount("WORKERFS", new_folder(), files=list(picked)) / "model.onnx")`;
  await py.run(code, { picked });
  writeFileSync(info.outputPath("m/w.bin"), Buffer.alloc(200_000));
  await expect(py.run("model.read()")).rejects.toThrow("SourceChangedError");
});

test("verify reports a changed file on WORKERFS", async ({ python, samples }, info) => {
  const py = await python();
  const open = `
    import onnxfs
    from tests.browser.storage_kinds import mount, new_folder
    model = onnxfs.open(mount("WORKERFS", new_folder(), files=list(picked)) / "model.onnx")
    assert not model.verify()`;
  await forEachChange(py, samples, info, open, async () => {
    expect(await py.run("repr(model.verify())")).toContain("SourceChangedError");
  });
});

test("map_file on WORKERFS reads, or raises once changed", async ({ python, samples }, info) => {
  const py = await python();
  const open = `
    import onnxfs
    from tests.browser.storage_kinds import mount, new_folder
    path = mount("WORKERFS", new_folder(), files=list(picked)) / file
    assert onnxfs.map_file(path, 3).data == path.read_bytes()[3:]`;
  await forEachChange(py, samples, info, open, async () => {
    await expect(py.run("onnxfs.map_file(path)")).rejects.toThrow("SourceChangedError");
  });
});

test("the blob: URL of a 5 GiB file opens without a copy", async ({ python, giant }) => {
  const py = await python();
  await py.call(checks("giant_opens_by_blob_urls"), { js_picked: await py.pick(filesIn(giant)) });
});

test("a picked file is read past 4 GiB with a flat heap", async ({ python, giant }) => {
  const py = await python();
  const js_picked = await py.pick(filesIn(giant));
  expect(await py.call(checks("heap_growth_of_a_walk"), { js_picked })).toBeLessThan(100 * 2 ** 20);
});

test("every route works at addresses above 2 GiB", async ({ python, samples }) => {
  const py = await python({ fresh: true });
  await py.call(checks("works_above_2_gib"), { url: samples.url });
});
