"""The kinds of source that only a browser has."""

import asyncio
import os
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import js
import pyodide_js
from pyodide.code import run_js
from pyodide.ffi import to_js

from tests.io.samples import SAMPLES, write_samples

FS = pyodide_js.FS


async def write_to_opfs(files):
    """The handle of a new folder that holds these files."""
    js_opfs = await js.navigator.storage.getDirectory()
    js_root = await js_opfs.getDirectoryHandle(os.urandom(8).hex(), create=True)
    for name, content in files.items():
        js_writer = await (await file_handle(js_root, name)).createWritable()
        await js_writer.write(to_js(content))
        await js_writer.close()
    return js_root


async def file_handle(js_directory, path):
    *folders, name = path.split("/")
    for folder in folders:
        js_directory = await js_directory.getDirectoryHandle(folder, create=True)
    return await js_directory.getFileHandle(name, create=True)


@cache
def samples_in_opfs():
    files = {f"{s}/{name}": content for s in SAMPLES for name, content in SAMPLES[s].items()}
    return asyncio.ensure_future(write_to_opfs(files))


async def directory_handle(_, sample):
    return {"source": await (await samples_in_opfs()).getDirectoryHandle(sample)}


async def file_handle_in_directory(_, sample):
    js_root = await samples_in_opfs()
    return {"source": await file_handle(js_root, f"{sample}/model.onnx"), "files": js_root}


def name_in_picked_folder(subject, sample):
    return {"source": f"{sample}/model.onnx", "files": subject.js_picked}


def file_in_picked_folder(subject, sample):
    ending = f"/{sample}/model.onnx"
    js_file = next(f for f in subject.js_picked if f.webkitRelativePath.endswith(ending))
    return {"source": js_file, "files": subject.js_picked}


HANDLES = [directory_handle, file_handle_in_directory]
PICKED = [name_in_picked_folder, file_in_picked_folder]


def new_folder():
    path = Path("/mnt", os.urandom(8).hex())
    path.mkdir(parents=True)
    return path


def mount(file_system, path, **options):
    FS.mount(getattr(FS.filesystems, file_system), to_js(options), str(path))
    return path


async def memfs():
    write_samples(root := new_folder())
    return root


async def workerfs():
    entries = [
        {"name": f"{sample}/{name}", "data": js.Blob.new(to_js([content]))}
        for sample, files in SAMPLES.items()
        for name, content in files.items()
    ]
    return mount("WORKERFS", new_folder(), blobs=entries)


async def idbfs():
    """Stores the samples, and gets them back from IndexedDB under a new mount."""
    sync = run_js("(FS, load) => new Promise((ok, no) => FS.syncfs(load, (e) => e ? no(e) : ok()))")
    root = mount("IDBFS", new_folder())
    write_samples(root)
    await sync(FS, False)
    FS.unmount(str(root))
    mount("IDBFS", root)
    await sync(FS, True)
    return root


async def opfs():
    await pyodide_js.mountNativeFS(str(root := new_folder()), await samples_in_opfs())
    return root


@contextmanager
def no_file_system():
    """As in a build without one, where touching `FS` aborts. Yields the list of touches."""
    js_touches = js.Array.new()
    js_original = js.Object.getOwnPropertyDescriptor(pyodide_js, "FS")
    js_getter = run_js("(touches) => ({ get() { touches.push(1); throw new Error('abort'); } })")
    js.Object.defineProperty(pyodide_js, "FS", js_getter(js_touches))
    try:
        yield js_touches
    finally:
        js.Object.defineProperty(pyodide_js, "FS", js_original)
