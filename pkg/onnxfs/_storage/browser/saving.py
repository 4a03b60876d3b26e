"""Saving into a directory handle, or into Blobs."""

from __future__ import annotations

import errno
import posixpath
from collections.abc import Awaitable, Callable, Collection, Sequence
from functools import cache
from typing import Any

from pyodide.ffi import JsException, to_js

from onnxfs._storage.browser import host
from onnxfs._storage.browser.blob import BlobSource, BlobSpool
from onnxfs._storage.destination import Destination, Kind, Sink
from onnxfs._storage.meter import Meter
from onnxfs._storage.source import Source
from onnxfs._vocabulary.limits import MIB
from onnxfs._vocabulary.steps import Plan, Promise, ready

_BLOCK_SIZE = 8 * MIB
"""Each block is a trip to another process."""

_ERROR_NUMBERS = {
    "NoModificationAllowedError": errno.EBUSY,
    "NotAllowedError": errno.EACCES,
    "NotFoundError": errno.ENOENT,
    "QuotaExceededError": errno.ENOSPC,
}


class BlobSink:
    block_size = _BLOCK_SIZE

    def __init__(self) -> None:
        self._spool = BlobSpool("", Meter())
        self.js_blob: Any = None

    def write(self, data: memoryview) -> Plan[None]:
        self._spool.append(data)
        return ready(None)

    def finish(self) -> Plan[None]:
        self.js_blob = self._spool.js_blob()
        return ready(None)


class HandleDestination(Destination):
    """A `FileSystemDirectoryHandle`. It is also the sink of the file that it is writing."""

    block_size = _BLOCK_SIZE

    def __init__(self, js_directory: Any) -> None:
        if (kind := host.glue().kindOf(js_directory)) != "FileSystemDirectoryHandle":
            raise TypeError(f"directory= takes a FileSystemDirectoryHandle, not a {kind}.")
        self._js_folder = _folder_script()(js_directory)
        self._place = "/"
        """Its path in the origin private file system. The place of a picked folder is hidden."""

    def lock(self, key: str) -> Plan[None]:
        yield from self._call("lock", key)
        self._place = posixpath.join("/", *(yield from self._call("locate")))

    def names(self) -> Plan[list[str]]:
        return list((yield from self._call("names")))

    def neighbours(self) -> Plan[list[str]]:
        return list((yield from self._call("neighbours")))

    def kind(self, name: str) -> Plan[Kind]:
        return self._call("kind", name)

    def open(self, path: str) -> Plan[Source | None]:
        if not (js_file := (yield from self._call("file", path))):
            return None
        return BlobSource(path, js_file, js_file.size, Meter())

    def names_at(self, path: str) -> set[str]:
        folder, name = posixpath.split(posixpath.normpath(posixpath.join(self._place, path)))
        return {name} if folder == self._place else set()

    def create(self, name: str, size: int, like: Sequence[str]) -> Plan[Sink]:
        yield from self._call("create", name)
        return self

    def write(self, data: memoryview) -> Plan[None]:
        return self._call("write", to_js(data))

    def finish(self) -> Plan[None]:
        return self._call("finish")

    def rename(self, name: str, new_name: str) -> Plan[None]:
        return self._call("rename", name, new_name)

    def remove(self, name: str) -> Plan[None]:
        return self._call("remove", name)

    def close(self, litter: Collection[str]) -> Plan[None]:
        js_closing = self._js_folder.close(to_js(list(litter)))
        return _wait(lambda: js_closing)

    def _call(self, method: str, *arguments: Any) -> Plan[Any]:
        return _wait(lambda: getattr(self._js_folder, method)(*arguments))


@cache
def _folder_script() -> Any:
    return host.load_script(__file__, "folder.js")


def _wait(start: Callable[[], Awaitable[Any]]) -> Plan[Any]:
    try:
        return (yield Promise(start))
    except JsException as error:
        raise OSError(_ERROR_NUMBERS.get(error.name, errno.EIO), error.message) from None
