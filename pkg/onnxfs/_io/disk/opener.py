"""Opens what this process can read by itself: paths, descriptors, file objects and buffers."""

from __future__ import annotations

import errno
import io
import os
import stat
from functools import partial
from typing import Any

from onnxfs._base import platform
from onnxfs._base.messages import nearest, quote, without_secrets
from onnxfs._base.meter import Meter
from onnxfs._io import paths
from onnxfs._io.directory import Directory
from onnxfs._io.disk.access import ABSENT, refused
from onnxfs._io.disk.descriptors import READ_FLAGS
from onnxfs._io.disk.directory import DiskDirectory
from onnxfs._io.disk.source import FileSource
from onnxfs._io.location import list_folder
from onnxfs._io.memory import MemorySource, StreamSource
from onnxfs._io.place import Place
from onnxfs._io.source import Source
from onnxfs.errors import Error, FormatError, MissingDataError


class DiskOpener:
    def __init__(self, meter: Meter) -> None:
        self._meter = meter

    def file(self, name: str) -> Place:
        try:
            path = paths.absolute(name)
            # Merely opening a device can act on it, so look first.
            mode = os.stat(path).st_mode
            number = os.open(path, READ_FLAGS) if stat.S_ISREG(mode) else None
        except (OSError, ValueError) as error:
            raise _cannot_open(name, error) from None
        if number is None:
            raise _is_a_directory(name, path) if stat.S_ISDIR(mode) else _irregular(path)
        return self._in_directory(self._regular(path, number, path))

    def directory(self, name: str) -> Directory:
        return DiskDirectory(paths.absolute(name), self._meter)

    def held(self, given: Any, label: str) -> Place:
        """Something that stays the caller's. `label` names it if it has no name of its own."""
        if isinstance(given, int) and not isinstance(given, bool):
            return Place.alone(self._descriptor(label or f"<descriptor {given}>", given, None))
        if hasattr(given, "read") and hasattr(given, "seekable"):
            return self._file_object(given, label or "<file>")
        return Place.alone(self._buffer(given, label or "<bytes>"))

    def _in_directory(self, source: FileSource) -> Place:
        folder, name = os.path.split(source.label)
        return Place(source, name, DiskDirectory(folder, self._meter, source))

    def _descriptor(self, label: str, number: int, path: str | None) -> FileSource:
        try:
            os.read(number, 0)
        except OSError as error:
            raise MissingDataError(
                f"{quote(label)} is not a file that is open for reading ({error.strerror}).",
                filename=path,
            ) from None
        try:
            duplicate = os.dup(number)
        except OSError as error:
            raise refused(quote(label), error) from None
        return self._regular(label, duplicate, path)

    def _regular(self, label: str, number: int, path: str | None) -> FileSource:
        if not stat.S_ISREG(os.fstat(number).st_mode):
            os.close(number)
            raise _irregular(label)
        return FileSource.adopt(label, number, self._meter, path)

    def _file_object(self, file: Any, label: str) -> Place:
        if isinstance(file, io.TextIOBase):
            raise TypeError('The file is open in text mode. Open it with "rb".')
        if not file.seekable():
            return Place.alone(self._buffer(file.read(), label))
        # A wrapper such as GzipFile gives the descriptor of other bytes than its own.
        if not isinstance(getattr(file, "raw", file), io.FileIO):
            return Place.alone(StreamSource(label, file, self._meter))
        file.flush()
        number = file.fileno()
        is_named = isinstance(file.name, (str, bytes, os.PathLike))
        path = paths.absolute(os.fsdecode(file.name)) if is_named else ""
        if os.path.exists(path) and os.path.samestat(os.stat(path), os.fstat(number)):
            return self._in_directory(self._descriptor(path, number, path))
        return Place.alone(self._descriptor(label, number, None))

    def _buffer(self, given: Any, label: str) -> Source:
        try:
            return MemorySource(label, given, self._meter)
        except TypeError:
            raise TypeError(
                f"Cannot open {type(given).__name__}. "
                "Give a path, a URL, bytes, a binary file or a descriptor."
            ) from None


def _irregular(label: str) -> FormatError:
    return FormatError(
        f"{quote(label)} is a pipe, device or directory, not a regular file. "
        "Read it into bytes, and open those."
    )


def _is_a_directory(name: str, path: str) -> FormatError:
    from glob import glob

    found = [*glob("*", root_dir=path), *glob("*/*.onnx", root_dir=path)]
    return FormatError(f"{quote(name)} is a directory. {paths.listing(found)}")


def _cannot_open(name: str, error: OSError | ValueError) -> Error:
    if isinstance(error, OSError) and error.errno not in (*ABSENT, errno.EINVAL):
        return refused(paths.shown(name), error)
    missing = partial(MissingDataError, filename=without_secrets(name))
    if not isinstance(error, (FileNotFoundError, NotADirectoryError)):
        reason = error.strerror if isinstance(error, OSError) else "it is not a valid path"
        return missing(f"{paths.shown(name)} cannot be opened ({reason}).")
    description = f"There is no file {paths.shown(name)}."
    folder, own_name = os.path.split(os.path.expanduser(name))
    if near := nearest(own_name, paths.models_among(list_folder(folder or "."))):
        return missing(f"{description} Did you mean {quote(near)}?", cause="not-found")
    if paths.lacks_scheme(name):
        return missing(description, remedy="A URL starts with https://.", cause="no-scheme")
    return missing(description, remedy=_where_to_look(name), cause="not-found")


def _where_to_look(name: str) -> str:
    if name.startswith("//"):
        return "That is a path on another host. A local one is written file:///folder/model.onnx."
    remedy = "Check the path."
    if not os.path.isabs(name):
        remedy += " A URL starts with https:// or hf://."
    if platform.IN_EMSCRIPTEN:
        remedy += (
            " Pyodide has a file system of its own: to open a file of this computer, pass its File."
            " For a name relative to the page, pass file_system=False."
        )
    return remedy
