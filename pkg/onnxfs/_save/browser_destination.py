"""Saving into a directory handle, or into Blobs."""

from __future__ import annotations

import errno
import posixpath
from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import Any

from pyodide.ffi import JsException, to_js

from onnxfs._base.limits import MIB
from onnxfs._base.meter import Meter
from onnxfs._base.waiting import wait_for
from onnxfs._io.browser import high_addresses
from onnxfs._io.browser.blob import BlobSource, BlobSpool
from onnxfs._io.browser.values import kind_of
from onnxfs._io.source import Source
from onnxfs._save.destination import Destination, Kind, Sink
from onnxfs._save.handle_folder import HandleFolder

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

    async def write(self, data: memoryview) -> None:
        self._spool.append(data)

    async def finish(self) -> None:
        self.js_blob = self._spool.js_blob()


class HandleDestination(Destination):
    """A `FileSystemDirectoryHandle`. It is also the sink of the file that it is writing."""

    block_size = _BLOCK_SIZE

    def __init__(self, js_directory: Any) -> None:
        if (kind := kind_of(js_directory)) != "FileSystemDirectoryHandle":
            raise TypeError(f"directory= takes a FileSystemDirectoryHandle, not a {kind}.")
        self._folder = HandleFolder(js_directory)
        self._place = "/"
        """Its path in the origin private file system. The place of a picked folder is hidden."""

    async def lock(self, key: str) -> None:
        await self._call("lock", key)
        self._place = posixpath.join("/", *await self._call("locate"))

    async def names(self) -> list[str]:
        return list(await self._call("names"))

    async def neighbours(self) -> list[str]:
        return list(await self._call("neighbours"))

    async def kind(self, name: str) -> Kind:
        kind: Kind = await self._call("kind", name)
        return kind

    async def open(self, path: str) -> Source | None:
        if (js_file := await self._call("file", path)) is None:
            return None
        return BlobSource(path, js_file, js_file.size, Meter())

    def names_at(self, path: str) -> set[str]:
        folder, name = posixpath.split(posixpath.normpath(posixpath.join(self._place, path)))
        return {name} if folder == self._place else set()

    async def create(self, name: str, size: int, like: Sequence[str]) -> Sink:
        await self._call("create", name)
        return self

    async def write(self, data: memoryview) -> None:
        high_addresses.protect()
        await self._call("write", to_js(data))

    async def finish(self) -> None:
        await self._call("finish")

    async def rename(self, name: str, new_name: str) -> None:
        await self._call("rename", name, new_name)

    async def remove(self, name: str) -> None:
        await self._call("remove", name)

    async def close(self, temporary: Collection[str]) -> None:
        closing = self._folder.close(list(temporary))
        await _wait(lambda: closing)

    async def _call(self, method: str, *arguments: Any) -> Any:
        return await _wait(lambda: getattr(self._folder, method)(*arguments))


async def _wait(start: Callable[[], Awaitable[Any]]) -> Any:
    try:
        return await wait_for(start)
    except JsException as error:
        # When the quota ends a long write, Chromium may report only that its pipe was closed.
        name = "QuotaExceededError" if "data pipe" in error.message else error.name
        raise OSError(_ERROR_NUMBERS.get(name, errno.EIO), error.message) from None
