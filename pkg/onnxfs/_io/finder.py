"""Finds the file that a location names."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from collections.abc import Iterable

from onnxfs._io import mounts
from onnxfs._io.directory import Directory
from onnxfs._io.location import Suggestions, contain, is_hidden, is_rooted, tidy
from onnxfs._io.opener import Opener
from onnxfs._io.place import Place
from onnxfs._io.source import Source
from onnxfs._io.tables import Folder, Mounted, Table
from onnxfs.errors import ContainmentError, MissingDataError


class Finder:
    """Looks in `files=`, and then beside the model or in `base=`.

    Mounted files serve a model that is itself mounted or has no directory, since for any other
    they would be some other model's data. Where there is no file system they stand in for it, and
    come before any URL.
    """

    def __init__(self, place: Place, opener: Opener, files: Table) -> None:
        self._opener = opener
        self._files = files
        self._model_name = place.name
        self._prefix = place.prefix
        self._siblings = place.siblings or {}
        self._directory = place.directory
        self._mounted: Table = {}
        self._takes_mounts = False
        self._file_names = Counter[str]()
        """How many different locations end in each file name."""
        self._suggestions = Suggestions()

    def begin(self, base: Directory | None, locations: Iterable[str]) -> None:
        """Get ready to open the model's files. `base` takes the place of its own directory."""
        if base:
            self._siblings, self._directory = {}, base
        self._takes_mounts = (
            not self._directory
            or isinstance(self._siblings, Mounted)
            or not self._opener.has_file_system
        )
        self._mounted = self._mounts()
        if self._files:
            self._file_names = Counter(map(posixpath.basename, set(map(tidy, locations))))

    def path_of(self, location: str) -> str:
        """`contain(location)`, or else the name under which the caller supplied that file."""
        try:
            return contain(location)
        except ContainmentError:
            path = tidy(location)
            if self._is_named_after_hidden_model(path):
                return path
            # To pick a folder is not to pick each file in it.
            if path in self._files and not isinstance(self._files, Folder):
                return path
            name = posixpath.basename(path)
            is_unique = self._file_names[name] == 1 and not is_hidden(name)
            if is_rooted(location) and is_unique and self._name_in(self._files, name):
                return name
            raise

    async def open(self, path: str) -> Source:
        """The file at `path`, which `path_of` gave."""
        if name := self._name_in(self._files, path):
            return await self._open_named(self._files, name)
        if self._siblings and (sibling := self._beside_model(path)) in self._siblings:
            return await self._open_named(self._siblings, sibling)
        mounted = self._name_in(self._mounted, path)
        if not mounted or self._opener.has_file_system:
            try:
                return await self._open_in_directory(path)
            except MissingDataError:
                if not mounted:
                    raise
        return await self._open_named(self._mounted, mounted)

    def finish(self) -> None:
        """Note that the model's files are open, and check that they belong together."""
        self._files = self._siblings = self._mounted = {}
        if self._directory:
            self._directory.finish()

    async def open_mounted(self, path: str) -> Source | None:
        """What is mounted for `path` by now."""
        table = self._mounts()
        name = self._name_in(table, path)
        return await self._open_named(table, name) if name else None

    def close(self) -> None:
        if self._directory:
            self._directory.close()

    def _is_named_after_hidden_model(self, path: str) -> bool:
        stem, suffix = map(re.escape, posixpath.splitext(self._model_name))
        pattern = rf"{stem}(-\d+-of-\d+)?{suffix}(\.\d+)?\.data"
        return self._model_name.startswith(".") and bool(re.fullmatch(pattern, path))

    def _mounts(self) -> Table:
        return mounts.mounted() if self._takes_mounts else {}

    def _beside_model(self, path: str) -> str:
        return tidy(posixpath.join(self._prefix, path))

    def _name_in(self, table: Table, path: str) -> str | None:
        if not table:
            return None
        names = [self._beside_model(path)]
        # In a folder, the bare location would be some other file, outside the model's directory.
        if not isinstance(table, Folder):
            names.append(path)
        return next((name for name in names if name in table), None)

    async def _open_named(self, table: Table, name: str) -> Source:
        return (await self._opener.file(table[name], name)).source

    async def _open_in_directory(self, path: str) -> Source:
        if self._directory:
            return await self._directory.open(path)
        tables = self._files, self._siblings, self._mounted
        if not any(tables):
            raise MissingDataError(
                "a model given as bytes, a descriptor or a Blob has no directory.",
                remedy="Say where its data is with base= or files=.",
                filename=path,
            )
        raise self._suggestions.missing(
            path, "the files given or mounted", lambda: [name for table in tables for name in table]
        )
