"""Turns whatever the caller gave into sources and directories."""

from __future__ import annotations

import io
import os
import posixpath
import re
import stat
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from onnxfs._storage import mounts, platform
from onnxfs._storage.descriptors import READ_FLAGS
from onnxfs._storage.directory import Directory
from onnxfs._storage.disk import DiskDirectory
from onnxfs._storage.file import FileSource
from onnxfs._storage.location import tidy
from onnxfs._storage.memory import MemorySource, StreamSource
from onnxfs._storage.meter import Meter
from onnxfs._storage.source import Source
from onnxfs._vocabulary.errors import FormatError, MissingDataError, quote
from onnxfs._vocabulary.steps import Plan

if TYPE_CHECKING:
    from onnxfs._storage.network import Network

_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+::)*[A-Za-z][A-Za-z0-9+.-]+://|blob:")
_PASTED_WITH = " \t\r\n\"'<>\u00a0\u200b\ufeff"
_MOST_LISTED = 10


class Place(NamedTuple):
    """A model file, and where its data would be."""

    source: Source
    name: str
    """The file's name within its directory."""
    directory: Directory | None = None
    prefix: str = ""
    """The folder that it has among mounted names."""
    is_mounted: bool = False


class Options(NamedTuple):
    """How to reach files."""

    headers: Mapping[str, str] | None = None
    cache: bool | str | os.PathLike[str] = False
    file_system: bool = True
    single_pass: bool = False
    """Whether each file will be read once, front to back."""


class Opener:
    """Opens the files of one model, which share its meter and its connections."""

    def __init__(self, meter: Meter, options: Options) -> None:
        self.meter = meter
        self._options = options
        self._network: Network | None = None

    def model(self, given: Any, files: mounts.Table) -> Plan[Place]:
        """The model file. A name is looked up among mounted files first."""
        if platform.is_foreign(given):
            from onnxfs._storage.browser.values import is_selection, name_of

            if not is_selection(given):
                place = yield from self.file(given)
                return place._replace(prefix=posixpath.dirname(name_of(given, files)))
            selection = yield from mounts.table_of(given)
            given = _only_model(selection)
            files.update({**selection, **files})
        if isinstance(given, (str, os.PathLike)):
            name = tidy(os.fsdecode(given))
            for table in (files, mounts.mounted()):
                if name in table:
                    place = yield from self.file(table[name], name)
                    prefix, own_name = posixpath.split(name)
                    return place._replace(name=own_name, prefix=prefix, is_mounted=True)
        return (yield from self.file(given))

    def file(self, given: Any, label: str = "") -> Plan[Place]:
        """Any one source. `label` names it if it has no name of its own."""
        source: Source
        if isinstance(given, (str, os.PathLike)):
            name = self._resolve(given)
            return self._remote().file(name) if _URL.match(name) else self._path(name)
        if isinstance(given, Source):
            source = given
        elif platform.is_foreign(given):
            from onnxfs._storage.browser.values import open_value

            source = yield from open_value(given, label, self.meter)
        elif isinstance(given, int) and not isinstance(given, bool):
            source = self._regular(label or f"<descriptor {given}>", os.dup(given), None)
        elif hasattr(given, "read") and hasattr(given, "seekable"):
            return self._file_object(given, label)
        else:
            source = self._buffer(given, label)
        name = posixpath.basename(source.label)
        return Place(source, "model.onnx" if name.startswith("<") else name)

    def directory(self, base: str | os.PathLike[str]) -> Directory:
        """The place that `base=` names."""
        name = self._resolve(base)
        if _URL.match(name):
            return self._remote().directory(name)
        return DiskDirectory(_absolute(name), self.meter)

    def close(self) -> None:
        if self._network:
            self._network.close()

    def _resolve(self, given: str | os.PathLike[str]) -> str:
        """A URL or a path, without what pasting added to it."""
        name = os.fsdecode(given)
        bare = name.strip(_PASTED_WITH)
        if bare[:5].lower() == "file:":
            from urllib.parse import urlsplit
            from urllib.request import url2pathname

            return url2pathname(urlsplit(bare).path)
        if _URL.match(bare):
            return bare
        if self._options.file_system and platform.has_file_system():
            return name if bare == name or os.path.lexists(name) else bare
        if (page := platform.page_url()) is None:
            raise MissingDataError(
                f"{quote(name)} is not mounted, and there is no file system or page to look in. "
                "Call onnxfs.mount(name, source) first, or give a URL."
            )
        from urllib.parse import urljoin

        return urljoin(page, bare)

    def _remote(self) -> Network:
        if self._network is None:
            from onnxfs._storage.network import Network

            self._network = Network(self.meter, self._options)
        return self._network

    def _path(self, name: str) -> Place:
        path = _absolute(name)
        try:
            if os.path.isdir(path):
                raise _not_a_file(name, path)
            number = os.open(path, READ_FLAGS)
        except (FileNotFoundError, NotADirectoryError):
            raise _no_such_model(name) from None
        return self._in_directory(self._regular(path, number, path))

    def _in_directory(self, source: FileSource) -> Place:
        folder, name = os.path.split(source.label)
        return Place(source, name, DiskDirectory(folder, self.meter, source))

    def _regular(self, label: str, number: int, path: str | None) -> FileSource:
        if not stat.S_ISREG(os.fstat(number).st_mode):
            os.close(number)
            raise FormatError(
                f"{quote(label)} is a pipe, device or directory, not a regular file. "
                "Read it into bytes, and open those."
            )
        return FileSource.adopt(label, number, self.meter, path)

    def _file_object(self, file: Any, label: str) -> Place:
        if isinstance(file, io.TextIOBase):
            raise TypeError('The file is open in text mode. Open it with "rb".')
        label = label or "<file>"
        if not file.seekable():
            return Place(self._buffer(file.read(), label), "model.onnx")
        # A wrapper such as GzipFile gives the descriptor of other bytes than its own.
        if not isinstance(getattr(file, "raw", file), io.FileIO):
            return Place(StreamSource(label, file, self.meter), "model.onnx")
        file.flush()
        number = os.dup(file.fileno())
        path = _absolute(os.fsdecode(file.name)) if isinstance(file.name, (str, bytes)) else ""
        if os.path.exists(path) and os.path.samestat(os.stat(path), os.fstat(number)):
            return self._in_directory(self._regular(path, number, path))
        return Place(self._regular(label, number, None), "model.onnx")

    def _buffer(self, given: Any, label: str) -> Source:
        try:
            return MemorySource(label or "<bytes>", given, self.meter)
        except TypeError:
            raise TypeError(
                f"Cannot open {type(given).__name__}. "
                "Give a path, a URL, bytes, a binary file or a descriptor."
            ) from None


def _absolute(name: str) -> str:
    # Not abspath, which would fold `link/..` without following the link.
    path = os.path.expanduser(name)
    return path if os.path.isabs(path) else os.path.join(os.getcwd(), path)


def _models_among(names: Iterable[str]) -> list[str]:
    return sorted(name for name in names if name.lower().endswith(".onnx"))


def _listing(models: list[str]) -> str:
    if not models:
        return "It holds no .onnx file."
    return "Name one of its models: " + ", ".join(map(quote, models[:_MOST_LISTED])) + "."


def _only_model(selection: mounts.Table) -> str:
    models = _models_among(selection) or list(selection)
    if len(models) != 1:
        raise FormatError(
            f"The selection is not one model. {_listing(_models_among(selection))} "
            "Pass the name first and the selection as files=."
        )
    return models[0]


def _not_a_file(name: str, path: str) -> FormatError:
    from glob import glob

    found = [*glob("*", root_dir=path), *glob("*/*.onnx", root_dir=path)]
    return FormatError(f"{quote(name)} is a directory. {_listing(_models_among(found))}")


def _no_such_model(name: str) -> MissingDataError:
    remedy = "Check the path. A URL starts with https:// or hf://."
    if platform.IN_PYODIDE:
        remedy += " For a name relative to the page, pass file_system=False."
    # A URL that lost its scheme may still carry a signed query.
    return MissingDataError(f"There is no file {quote(name.partition('?')[0])}. {remedy}")
