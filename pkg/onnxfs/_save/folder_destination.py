"""Saving into a folder on disk, or in Emscripten's file system."""

from __future__ import annotations

import errno
import io
import os
import posixpath
import re
import stat
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from onnxfs._base import platform
from onnxfs._base.limits import MIB
from onnxfs._base.locks import cached_property
from onnxfs._base.messages import quote
from onnxfs._base.meter import Meter
from onnxfs._base.waiting import sleep
from onnxfs._io.disk import writing
from onnxfs._io.disk.descriptors import READ_FLAGS
from onnxfs._io.disk.source import FileSource
from onnxfs._io.source import Source
from onnxfs._save.destination import Destination, Kind, Sink
from onnxfs._save.file_lock import try_lock

_RETRY_SECONDS = 0.02

_DATABASE = re.compile(r"(?i)(\.(db3?|sqlite3?|duckdb|mdb|lock)|-(shm|wal))$")
"""Closing a file drops every POSIX lock that the process has on it, and databases rely on those."""

_MACOS_DATALESS = 0x4000_0000
_WINDOWS_RECALL_ON_DATA_ACCESS = 0x40_0000


class FolderDestination(Destination):
    """A save that replaces a file is flushed, so that a power cut cannot take both versions."""

    def __init__(self, folder: str, model_name: str) -> None:
        self._folder = folder
        self._model_name = model_name
        self._flushes = False
        self._held = ExitStack()
        self._sink: _FileSink | None = None

    async def lock(self, key: str) -> None:
        writing.check_outside_hub_cache(self._folder)
        try:
            os.makedirs(self._folder, exist_ok=True)
        except FileExistsError as error:
            message = f"{quote(error.filename)} is not a folder"
            raise NotADirectoryError(errno.ENOTDIR, message) from None
        while not try_lock(self._path(f"{key}.lock"), self._held):
            await sleep(_RETRY_SECONDS)
        self._flushes = os.path.lexists(self._path(self._model_name))

    async def names(self) -> list[str]:
        return os.listdir(self._folder)

    async def neighbours(self) -> list[str]:
        here = Path(self._folder)
        # If the path holds a link, the folders above it differ from those above its target.
        above = {*map(os.path.realpath, (*here.resolve().parents, *here.parents))}
        folders = [self._path_to(folder) for folder in sorted(above - {self._real_folder})]
        return [path for folder in (*folders, "") for path in self._files_in(folder)]

    async def kind(self, name: str) -> Kind:
        try:
            mode = os.lstat(self._path(name)).st_mode
        except FileNotFoundError:
            return "absent"
        return "file" if stat.S_ISREG(mode) or stat.S_ISLNK(mode) else "other"

    async def open(self, path: str) -> Source | None:
        if not os.path.isfile(path := self._path(path)):
            return None
        return FileSource.adopt(path, os.open(path, READ_FLAGS), Meter())

    def names_at(self, path: str) -> set[str]:
        path = self._path(path)
        with suppress(UnicodeError):
            return self._names_among(path, os.path.realpath(path))
        return set()

    def names_of(self, source: Source) -> set[str]:
        if source.path is None:
            return set()
        return self._names_among(source.label, os.path.realpath(source.path))

    def check_writable(self, name: str) -> None:
        writing.check_writable(self._path(name))

    async def create(self, name: str, size: int, like: Sequence[str]) -> Sink:
        file = writing.create(self._path(name), map(self._path, like))
        self._sink = _FileSink(file, flushes=self._flushes)
        _reserve(file, size)
        return self._sink

    async def rename(self, name: str, new_name: str) -> None:
        self._flush_names()
        try:
            os.replace(self._path(name), self._path(new_name))
        except PermissionError as error:
            remedy = "Close any model, mapped array or session that uses it, or choose another name"
            raise PermissionError(error.errno, f"{error.strerror}. {remedy}") from error
        self._flush_names()

    async def remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            os.remove(self._path(name))

    async def close(self, temporary: Collection[str]) -> None:
        with self._held:
            if self._sink:
                with suppress(OSError):
                    self._sink.file.close()
            for name in temporary:
                with suppress(OSError):
                    os.remove(self._path(name))

    def _path(self, name: str) -> str:
        return os.path.join(self._real_folder, name)

    @cached_property
    def _real_folder(self) -> str:
        return os.path.realpath(self._folder)

    def _path_to(self, folder: str) -> str:
        with suppress(ValueError):  # There is no relative path to another drive.
            folder = os.path.relpath(folder, self._real_folder)
        return Path(folder).as_posix()

    def _names_among(self, *paths: str) -> set[str]:
        places = map(os.path.split, set(paths))
        return {name for folder, name in places if os.path.realpath(folder) == self._real_folder}

    def _files_in(self, folder: str) -> Iterator[str]:
        with suppress(OSError), os.scandir(self._path(folder)) as entries:
            for entry in entries:
                with suppress(OSError):
                    if entry.is_file() and _is_harmless_to_open(entry):
                        yield posixpath.join(folder, entry.name)

    def _flush_names(self) -> None:
        if self._flushes:
            writing.flush_folder(self._folder)


class _FileSink:
    block_size = MIB
    """A block that stays in the processor's cache makes this faster than copy_file_range."""

    def __init__(self, file: io.FileIO, *, flushes: bool) -> None:
        self.file = file
        self._flushes = flushes

    async def write(self, data: memoryview) -> None:
        while data:
            data = data[self.file.write(data) :]

    async def finish(self) -> None:
        with self.file:
            if self._flushes:
                writing.flush(self.file.fileno())


def _is_harmless_to_open(entry: os.DirEntry[str]) -> bool:
    """Databases are not, nor files that a cloud drive would download, unless named as models."""
    status = entry.stat()
    return ".onnx" in entry.name.lower() or not (
        _DATABASE.search(entry.name)
        or getattr(status, "st_flags", 0) & _MACOS_DATALESS
        or getattr(status, "st_file_attributes", 0) & _WINDOWS_RECALL_ON_DATA_ACCESS
    )


def _reserve(file: io.FileIO, size: int) -> None:
    """Claim the space at once: a full disk shows early, and writing goes faster."""
    if platform.IN_EMSCRIPTEN:
        with suppress(OSError):  # A file in memory is otherwise copied each time that it grows.
            file.truncate(size)
    elif size and hasattr(os, "posix_fallocate"):
        try:
            os.posix_fallocate(file.fileno(), 0, size)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
