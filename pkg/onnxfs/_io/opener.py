"""Turns whatever the caller gave into sources and directories."""

from __future__ import annotations

import os
import posixpath
import re
from typing import TYPE_CHECKING, Any

from onnxfs._base import platform
from onnxfs._base.locks import cached_property
from onnxfs._base.messages import quote
from onnxfs._base.meter import Meter
from onnxfs._io import mounts, paths
from onnxfs._io.directory import Directory
from onnxfs._io.options import Options
from onnxfs._io.place import Place
from onnxfs._io.source import Source
from onnxfs._io.tables import Table
from onnxfs.errors import FormatError, MissingDataError, UnsupportedError

if TYPE_CHECKING:
    from onnxfs._io.disk.opener import DiskOpener
    from onnxfs._io.remote.opener import RemoteOpener
    from onnxfs._io.remote.origin import Origin

_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+::)*[A-Za-z][A-Za-z0-9+.-]+://|blob:")


class Opener:
    """Opens the files of one model, which share its meter and its connections."""

    def __init__(self, meter: Meter, options: Options) -> None:
        self.meter = meter
        self.options = options
        self._network: RemoteOpener | None = None

    @cached_property
    def has_file_system(self) -> bool:
        """Whether names are paths: the runtime has a file system, and the caller wants it."""
        return self.options.file_system and platform.has_file_system()

    async def model(self, given: Any, files: Table) -> Place:
        """The model file. A name is looked up among mounted files first."""
        place = await self._model(given, files)
        if (remote := place.source.remote) and remote.visit:
            remote.visit.model = remote.host
        return place

    async def whole_file(self, given: Any, files: Table) -> Place:
        """In place of `model`, for any one file that will be read whole."""
        self.options = self.options._replace(single_pass=True, whole_file=True)
        return await self.model(given, files)

    async def file(self, given: Any, label: str = "") -> Place:
        """Any one source. `label` names it if it has no name of its own."""
        source: Source
        if isinstance(given, (str, os.PathLike)):
            name = self._resolve(given)
            js_blob = _blob_at(name) if name.startswith("blob:") else None
            if js_blob is None:
                return self._remote().file(name) if _URL.match(name) else self._local().file(name)
            given, label = js_blob, label or name
        self._admit_local_data()
        if isinstance(given, Source):
            source = given
        elif platform.is_foreign(given):
            from onnxfs._io.browser.values import open_value

            source = await open_value(given, label, self.meter)
        else:
            return self._local().held(given, label)
        return Place.alone(source)

    def origin_of(self, given: str | os.PathLike[str]) -> Origin | None:
        """The remote file that a name stands for, not yet asked for. None if it is local."""
        name = self._resolve(given)
        remote = self._remote().file(name).source.remote if _URL.match(name) else None
        return remote.origin if remote else None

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

    async def _model(self, given: Any, files: Table) -> Place:
        if isinstance(given, (str, os.PathLike)):
            return await self._named_model(given, files)
        if not (platform.is_foreign(given) or (platform.IN_EMSCRIPTEN and isinstance(given, list))):
            return await self.file(given)
        platform.require_javascript("Opening a list of Files")
        from onnxfs._io.browser.values import is_selection, name_of

        if is_selection(given):
            selection = await mounts.table_of(given)
            return await self._model_in(selection, _only_model(selection))
        prefix = posixpath.dirname(await name_of(given, files))
        return (await self.file(given))._replace(prefix=prefix)

    async def _named_model(self, given: str | os.PathLike[str], files: Table) -> Place:
        name = mounts.key(given)
        for table in (files, mounts.mounted()):
            if name in table:
                return await self._model_in(table, name)
        try:
            return await self.file(given)
        except MissingDataError as error:
            if not paths.models_among(files):
                raise
            remedy = f"{error.remedy} Nor is it in files=. {paths.listing(files)}"
            raise error.reworded(remedy=remedy.lstrip()) from None

    async def _model_in(self, table: Table, name: str) -> Place:
        place = await self.file(table[name], name)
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

    def _admit_local_data(self) -> None:
        if self._network and self._network.visit:
            self._network.visit.admit_local_data()

    def _local(self) -> DiskOpener:
        from onnxfs._io.disk.opener import DiskOpener

        self._admit_local_data()
        return DiskOpener(self.meter)

    def _remote(self) -> RemoteOpener:
        if self._network is None:
            from onnxfs._io.remote.opener import RemoteOpener

            self._network = RemoteOpener(self.meter, self.options)
        return self._network


def _blob_at(url: str) -> Any:
    """The Blob that a `blob:` URL stands for, or None where it is to be read as other URLs are."""
    if not platform.IN_EMSCRIPTEN:
        raise UnsupportedError(
            "A blob: URL works only inside the page that made it. Save the file, and open that."
        )
    platform.require_javascript("Opening a blob: URL")
    from onnxfs._io.browser.values import blob_at

    return blob_at(url)


def _only_model(selection: Table) -> str:
    models = paths.models_among(selection) or list(selection)
    if len(models) != 1:
        raise FormatError(
            f"The selection is not one model. {paths.listing(selection)} "
            "Pass the name first and the selection as files=."
        )
    return models[0]
