"""Saving into a folder on disk, or in Emscripten's file system."""

from __future__ import annotations

import errno
import io
import os
import stat
from collections.abc import Collection
from contextlib import ExitStack, suppress

from onnxfs._storage import platform
from onnxfs._storage.descriptors import READ_FLAGS
from onnxfs._storage.destination import Destination, Kind, Sink
from onnxfs._storage.file import FileSource
from onnxfs._storage.file_lock import try_lock
from onnxfs._storage.meter import Meter
from onnxfs._storage.source import Source
from onnxfs._vocabulary.limits import MIB
from onnxfs._vocabulary.steps import Pause, Plan, ready

_RETRY_SECONDS = 0.02


class FolderDestination(Destination):
    """A save that replaces a file is flushed, so that a power cut cannot take both versions."""

    def __init__(self, folder: str, model_name: str) -> None:
        self._folder = folder
        self._model_name = model_name
        self._mode = 0o666
        self._flushes = False
        self._held = ExitStack()
        self._sink: _FileSink | None = None

    def lock(self, key: str) -> Plan[None]:
        os.makedirs(self._folder, exist_ok=True)
        while not try_lock(self._path(f"{key}.lock"), self._held):
            yield Pause(_RETRY_SECONDS)
        with suppress(FileNotFoundError):
            status = os.lstat(self._path(self._model_name))
            self._flushes = True
            if stat.S_ISREG(status.st_mode):
                self._mode &= status.st_mode | 0o600  # A private model stays private.

    def names(self) -> Plan[list[str]]:
        return ready(os.listdir(self._folder))

    def kind(self, name: str) -> Plan[Kind]:
        try:
            mode = os.lstat(self._path(name)).st_mode
        except FileNotFoundError:
            return ready("absent")
        return ready("file" if stat.S_ISREG(mode) or stat.S_ISLNK(mode) else "other")

    def open(self, name: str) -> Plan[Source | None]:
        if not os.path.isfile(path := self._path(name)):
            return ready(None)
        return ready(FileSource.adopt(path, os.open(path, READ_FLAGS), Meter()))

    def follow(self, name: str) -> str:
        if not os.path.islink(path := self._path(name)):
            return name
        folder, own_name = os.path.split(end := os.path.realpath(path))
        return own_name if folder == os.path.realpath(self._folder) else end

    def names_of(self, source: Source) -> set[str]:
        if source.path is None:
            return set()
        here = os.path.realpath(self._folder)
        places = map(os.path.split, {source.label, os.path.realpath(source.path)})
        return {name for folder, name in places if os.path.realpath(folder) == here}

    def create(self, name: str, size: int) -> Plan[Sink]:
        file = io.FileIO(
            self._path(name), "x", opener=lambda path, flags: os.open(path, flags, self._mode)
        )
        self._sink = _FileSink(file, flushes=self._flushes)
        _reserve(file, size)
        return ready(self._sink)

    def rename(self, name: str, new_name: str) -> Plan[None]:
        self._flush_names()
        os.replace(self._path(name), self._path(new_name))
        self._flush_names()
        return ready(None)

    def remove(self, name: str) -> Plan[None]:
        with suppress(FileNotFoundError):
            os.remove(self._path(name))
        return ready(None)

    def close(self, litter: Collection[str]) -> Plan[None]:
        with self._held:
            if self._sink:
                with suppress(OSError):
                    self._sink.file.close()
            for name in litter:
                with suppress(OSError):
                    os.remove(self._path(name))
        return ready(None)

    def _path(self, name: str) -> str:
        return os.path.join(self._folder, name)

    def _flush_names(self) -> None:
        if self._flushes:
            with suppress(OSError):  # Windows and some network drives cannot flush a folder.
                number = os.open(self._folder, os.O_RDONLY)
                try:
                    os.fsync(number)
                finally:
                    os.close(number)


class _FileSink:
    block_size = MIB
    """A block that stays in the processor's cache makes this faster than copy_file_range."""

    def __init__(self, file: io.FileIO, *, flushes: bool) -> None:
        self.file = file
        self._flushes = flushes

    def write(self, data: memoryview) -> Plan[None]:
        while data:
            data = data[self.file.write(data) :]
        return ready(None)

    def finish(self) -> Plan[None]:
        with self.file:
            if self._flushes:
                os.fsync(self.file.fileno())
        return ready(None)


def _reserve(file: io.FileIO, size: int) -> None:
    """Claim the space at once: a full disk shows early, and writing goes faster."""
    if platform.IN_PYODIDE:
        with suppress(OSError):  # A file in memory is otherwise copied each time that it grows.
            file.truncate(size)
    elif size and hasattr(os, "posix_fallocate"):
        try:
            os.posix_fallocate(file.fileno(), 0, size)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
