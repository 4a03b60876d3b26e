"""Turns whatever the caller gave into sources and directories."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from onnxfs._storage import mounts, paths, platform
from onnxfs._storage.directory import Directory
from onnxfs._storage.meter import Meter
from onnxfs._storage.source import Source
from onnxfs._vocabulary.errors import FormatError, MissingDataError, quote
from onnxfs._vocabulary.locks import cached_property
from onnxfs._vocabulary.steps import Plan

if TYPE_CHECKING:
    from onnxfs._storage.local import Local
    from onnxfs._storage.network import Network

_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+::)*[A-Za-z][A-Za-z0-9+.-]+://|blob:")


class Place(NamedTuple):
    """A model file, and where its data would be."""

    source: Source
    name: str
    """The file's name within its directory."""
    directory: Directory | None = None
    prefix: str = ""
    """The folder that it has among mounted names."""
    siblings: mounts.Table | None = None
    """The selection or the mounted files that it was found among."""

    @classmethod
    def alone(cls, source: Source) -> Place:
        """A file that is in no directory."""
        name = posixpath.basename(source.label)
        return cls(source, "model.onnx" if name.startswith("<") else name)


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

    @cached_property
    def has_file_system(self) -> bool:
        """Whether names are paths: the runtime has a file system, and the caller wants it."""
        return self._options.file_system and platform.has_file_system()

    def model(self, given: Any, files: mounts.Table) -> Plan[Place]:
        """The model file. A name is looked up among mounted files first."""
        if isinstance(given, (str, os.PathLike)):
            return (yield from self._named_model(given, files))
        if not (platform.is_foreign(given) or (platform.IN_PYODIDE and isinstance(given, list))):
            return (yield from self.file(given))
        platform.require_javascript("Opening a list of Files")
        from onnxfs._storage.browser.values import is_selection, name_of

        if is_selection(given):
            selection = yield from mounts.table_of(given)
            return (yield from self._model_in(selection, _only_model(selection)))
        prefix = posixpath.dirname((yield from name_of(given, files)))
        return (yield from self.file(given))._replace(prefix=prefix)

    def file(self, given: Any, label: str = "") -> Plan[Place]:
        """Any one source. `label` names it if it has no name of its own."""
        source: Source
        if isinstance(given, (str, os.PathLike)):
            name = self._resolve(given)
            js_blob = platform.blob_at(name) if name.startswith("blob:") else None
            if js_blob is None:
                return self._remote().file(name) if _URL.match(name) else self._local().file(name)
            given, label = js_blob, label or name
        if isinstance(given, Source):
            source = given
        elif platform.is_foreign(given):
            from onnxfs._storage.browser.values import open_value

            source = yield from open_value(given, label, self.meter)
        else:
            return self._local().held(given, label)
        return Place.alone(source)

    def directory(self, base: str | os.PathLike[str]) -> Directory:
        """The place that `base=` names."""
        if not isinstance(base, (str, os.PathLike)):
            raise TypeError("base= takes a path or a URL. Pass a handle or a selection as files=.")
        name = self._resolve(base)
        if name.startswith("blob:"):
            raise TypeError("A blob: URL is one file, so it cannot be base=. Pass it in files=.")
        return (self._remote() if _URL.match(name) else self._local()).directory(name)

    def close(self) -> None:
        if self._network:
            self._network.close()

    def _named_model(self, given: str | os.PathLike[str], files: mounts.Table) -> Plan[Place]:
        name = mounts.key(given)
        for table in (files, mounts.mounted()):
            if name in table:
                return (yield from self._model_in(table, name))
        try:
            return (yield from self.file(given))
        except MissingDataError as error:
            if not paths.models_among(files):
                raise
            raise MissingDataError(f"{error} Nor is it in files=. {paths.listing(files)}") from None

    def _model_in(self, table: mounts.Table, name: str) -> Plan[Place]:
        place = yield from self.file(table[name], name)
        prefix, own_name = posixpath.split(name)
        return place._replace(name=own_name, prefix=prefix, siblings=table)

    def _resolve(self, given: str | os.PathLike[str]) -> str:
        """A URL or a path, without what pasting added to it."""
        name = os.fsdecode(given)
        bare = paths.trim(name)
        if paths.is_file_url(bare):
            return paths.from_file_url(bare)
        if _URL.match(bare):
            return bare
        if self.has_file_system:
            return paths.as_meant(name)
        if (page := platform.page_url()) is None:
            raise MissingDataError(
                f"{quote(name)} is not mounted, and there is no file system or page to look in. "
                "Call onnxfs.mount(name, source) first, or give a URL."
            )
        from urllib.parse import urljoin

        return urljoin(page, bare)

    def _local(self) -> Local:
        from onnxfs._storage.local import Local

        return Local(self.meter)

    def _remote(self) -> Network:
        if self._network is None:
            from onnxfs._storage.network import Network

            self._network = Network(self.meter, self._options)
        return self._network


def _only_model(selection: mounts.Table) -> str:
    models = paths.models_among(selection) or list(selection)
    if len(models) != 1:
        raise FormatError(
            f"The selection is not one model. {paths.listing(selection)} "
            "Pass the name first and the selection as files=."
        )
    return models[0]
