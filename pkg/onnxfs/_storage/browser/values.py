"""The JavaScript values that people have in hand, as sources and tables of sources."""

from __future__ import annotations

from functools import partial
from typing import Any

import js
from pyodide.ffi import JsException

from onnxfs._storage.browser import host
from onnxfs._storage.browser.blob import ArraySource, BlobSource
from onnxfs._storage.location import tidy
from onnxfs._storage.meter import Meter
from onnxfs._storage.mounts import Table
from onnxfs._storage.source import Source
from onnxfs._vocabulary.errors import MissingDataError, quote
from onnxfs._vocabulary.steps import Plan, Promise

_SELECTIONS = ("FileList", "Array", "Map", "Object", "FileSystemDirectoryHandle")


def is_selection(js_value: Any) -> bool:
    """Whether this holds several named files."""
    return host.glue().kindOf(js_value) in _SELECTIONS


def name_of(js_file: Any, files: Table) -> str:
    """The name that a File has among `files`, or would have."""
    listed = (name for name, js_other in files.items() if js_file == js_other)
    return next(listed, _own_name(js_file))


def open_value(js_value: Any, label: str, meter: Meter) -> Plan[Source]:
    """A Blob, File, file handle, ArrayBuffer or typed array."""
    label = label or _own_name(js_value)
    if hasattr(js_value, "getFile"):
        try:
            js_value = yield Promise(js_value.getFile)
        except JsException as error:
            raise MissingDataError(f"{quote(label)} cannot be read ({error.name}).") from None
    if hasattr(js_value, "stream") and hasattr(js_value, "size"):
        return BlobSource(label or "<Blob>", js_value, js_value.size, meter)
    if not hasattr(js_value, "byteLength"):
        raise TypeError(
            f"Cannot open a JavaScript {host.glue().kindOf(js_value)}. "
            "Give a Blob, File, file handle, ArrayBuffer or typed array."
        )
    js_bytes = host.glue().bytesOf(js_value)
    return ArraySource(label or "<bytes>", js_bytes, js_bytes.byteLength, meter)


def named_files(js_files: Any) -> Plan[Table]:
    """A FileList, a list of Files or handles, a Map, an object or a directory handle."""
    kind = "Array" if isinstance(js_files, (list, tuple)) else host.glue().kindOf(js_files)
    if kind == "FileSystemDirectoryHandle":
        table: Table = yield Promise(partial(_walk, js_files, ""))
        return table
    if kind in ("Map", "Object"):
        js_entries = js_files.entries() if kind == "Map" else js.Object.entries(js_files)
        return {tidy(name): js_value for name, js_value in js_entries}
    if kind not in _SELECTIONS or not all(hasattr(js_file, "name") for js_file in js_files):
        raise TypeError("files= takes a mapping, a list of Files or a directory handle.")
    return {_own_name(js_file): js_file for js_file in js_files}


def _own_name(js_file: Any) -> str:
    # A picked folder's own name leads each relative path. It stands for the root.
    within_folder = getattr(js_file, "webkitRelativePath", "").partition("/")[2]
    name = within_folder or getattr(js_file, "name", "")
    return tidy(name) if name else ""


async def _walk(js_directory: Any, prefix: str) -> Table:
    table: Table = {}
    async for js_handle in js_directory.values():
        path = prefix + js_handle.name
        if js_handle.kind == "file":
            table[path] = js_handle
        elif not js_handle.name.startswith("."):
            table.update(await _walk(js_handle, f"{path}/"))
    return table
