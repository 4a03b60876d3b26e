"""The JavaScript values that people have in hand, as sources and tables of sources."""

from __future__ import annotations

import posixpath
from functools import partial
from typing import Any

import js
from pyodide.ffi import JsException, JsProxy

from onnxfs._base import host
from onnxfs._base.messages import quote
from onnxfs._base.meter import Meter
from onnxfs._base.waiting import wait_for
from onnxfs._io.browser import high_addresses
from onnxfs._io.browser.blob import ArraySource, BlobSource
from onnxfs._io.location import tidy
from onnxfs._io.source import Source
from onnxfs._io.tables import Folder, Table
from onnxfs.errors import FormatError, MissingDataError

_SELECTIONS = ("FileList", "Array", "Map", "Object", "FileSystemDirectoryHandle")


def is_selection(js_value: Any) -> bool:
    """Whether this holds several named files."""
    return kind_of(js_value) in _SELECTIONS


async def name_of(js_file: Any, files: Table) -> str:
    """The name that a File or a file handle has among `files`, or would have."""
    own_name = _own_name(js_file)
    for name, js_other in files.items():
        if js_file == js_other:
            return name
    # Two handles of one file are different objects, and only the browser can compare them.
    for name, js_other in files.items():
        is_candidate = posixpath.basename(name) == own_name and _are_handles(js_file, js_other)
        if is_candidate and await wait_for(partial(js_file.isSameEntry, js_other)):
            return name
    return own_name


async def open_value(js_value: Any, label: str, meter: Meter) -> Source:
    """A Blob, File, file handle, ArrayBuffer or typed array."""
    label = label or _own_name(js_value)
    if _are_handles(js_value):
        try:
            js_value = await wait_for(js_value.getFile)
        except JsException as error:
            raise _unreadable(label, error) from None
    if hasattr(js_value, "stream") and hasattr(js_value, "size"):
        return BlobSource(label or "<Blob>", js_value, js_value.size, meter)
    if not hasattr(js_value, "byteLength"):
        raise TypeError(
            f"Cannot open a JavaScript {kind_of(js_value)}. "
            "Give a Blob, File, file handle, ArrayBuffer or typed array."
        )
    if js.ArrayBuffer.isView(js_value):
        js_bytes = js.Uint8Array.new(js_value.buffer, js_value.byteOffset, js_value.byteLength)
    else:
        js_bytes = js.Uint8Array.new(js_value)
    return ArraySource(label or "<bytes>", js_bytes, js_bytes.byteLength, meter)


async def named_files(js_files: Any) -> Table:
    """A FileList, a list of Files or handles, a Map, an object or a directory handle."""
    kind = kind_of(js_files)
    if kind == "FileSystemDirectoryHandle":
        try:
            return Folder(await wait_for(partial(_walk, js_files, "")))
        except JsException as error:
            raise _unreadable(js_files.name, error) from None
    if kind in ("Map", "Object"):
        js_entries = js_files.entries() if kind == "Map" else js.Object.entries(js_files)
        return {tidy(name): js_value for name, js_value in js_entries}
    if kind not in _SELECTIONS or not all(map(_is_named, js_files)):
        raise TypeError("files= takes a mapping, a list of Files or a directory handle.")
    table = {_own_name(js_file): js_file for js_file in js_files}
    if len(table) < len(js_files):
        raise FormatError("Two of the files have one name. Pass a mapping of location to file.")
    is_folder = any(getattr(js_file, "webkitRelativePath", "") for js_file in js_files)
    return Folder(table) if is_folder else table


def kind_of(js_value: Any) -> str:
    if isinstance(js_value, (list, tuple)):
        return "Array"
    return str(js.Object.prototype.toString.call(js_value)).removeprefix("[object ")[:-1]


def _is_named(js_value: Any) -> bool:
    return isinstance(js_value, JsProxy) and hasattr(js_value, "name")


def _are_handles(*js_values: Any) -> bool:
    return all(hasattr(js_value, "getFile") for js_value in js_values)


def _unreadable(name: str, error: JsException) -> MissingDataError:
    return MissingDataError(f"{quote(name)} cannot be read ({error.name}). Pick it again.")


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


def blob_at(url: str) -> Any:
    """A `blob:` URL's Blob, in Node. A browser serves ranges of it instead, as Node does not."""
    if host.runtime() != "node":
        return None
    high_addresses.protect()
    js_blob = js.process.getBuiltinModule("node:buffer").resolveObjectURL(url)
    if js_blob is None:
        raise MissingDataError(f"{quote(url)} was revoked or made elsewhere. Pass the Blob itself.")
    return js_blob
