"""What was last seen at a URL, so that its files can be found without asking their host."""

from __future__ import annotations

import json
from contextlib import suppress
from time import time
from typing import NamedTuple

from onnxfs._io.cache.store import Store, digest

_PREFIX = "manifest."


class FileVersion(NamedTuple):
    """One version of one file, as one request got it."""

    request: str
    """A hash of the URL and headers that were sent."""
    group: str
    size: int
    path: str
    """How the model names it. Empty for the model file."""
    is_download: bool
    """Whether its host sends it only whole."""

    @property
    def key(self) -> tuple[str, str]:
        return self.request, self.group


class Manifest(NamedTuple):
    """A model file, and the data files that were seen published along with it."""

    seen: float
    label: str
    query: str
    """A hash, since it may hold a secret."""
    files: tuple[FileVersion, ...]
    """The model file comes first."""

    @property
    def model(self) -> FileVersion:
        return self.files[0]

    @property
    def keys(self) -> set[tuple[str, str]]:
        return {file.key for file in self.files}

    def file(self, request: str) -> FileVersion | None:
        return next((file for file in self.files if file.request == request), None)


class Missing(NamedTuple):
    """What is not wholly held. The less, the better, in this order."""

    structure: bool = False
    initializers: int = 0
    others: int = 0
    """The tensors of attributes and subgraphs."""


class Manifests:
    """Those of one URL share a group. One that cannot be read or written is only a miss."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def of_request(self, label: str, request: str) -> list[Manifest]:
        """Newest first."""
        group, names = _group(label), []
        with suppress(OSError):
            names = await self._store.open_group(group)
        return await self._read(group, names, f"{_PREFIX}{request}.")

    async def everything(self) -> list[Manifest]:
        """Newest first."""
        found = []
        for stored in await self._store.groups():
            found += await self._read(stored.group, stored.names, _PREFIX)
        return sorted(found, reverse=True)

    async def add(self, new: Manifest, known: list[Manifest]) -> list[Manifest]:
        """Make `new` the newest of a request's manifests, and return them as they then are."""
        keys = new.keys
        if fuller := next((old for old in known if keys <= old.keys), None):
            if fuller is known[0]:
                return known
            new, keys = fuller, fuller.keys
        # A clock that was set back must not change the order.
        new = new._replace(seen=max([time(), *(old.seen + 0.001 for old in known)]))
        text = json.dumps(new)
        with suppress(OSError):
            await self._store.put(
                _group(new.label), _name(new), f"{digest(text)}{text}".encode("ascii")
            )
        kept = [new]
        for old in known:
            if not old.keys <= keys and await self._has_bytes(old):
                kept.append(old)
            elif old.keys != keys:
                await self.discard(old)
        return kept

    async def discard(self, manifest: Manifest) -> None:
        with suppress(OSError):
            await self._store.discard(_group(manifest.label), _name(manifest))

    async def _has_bytes(self, manifest: Manifest) -> bool:
        with suppress(OSError):
            return bool(await self._store.names(manifest.model.group))
        return False

    async def _read(self, group: str, names: list[str], prefix: str) -> list[Manifest]:
        found = []
        for name in (name for name in names if name.startswith(prefix)):
            with suppress(OSError, ValueError):
                stored = str(await self._store.get(group, name), "ascii")
                checksum, bracket, rest = stored.partition("[")
                if checksum == digest(bracket + rest):
                    seen, label, query, files = json.loads(bracket + rest)
                    found.append(Manifest(seen, label, query, tuple(map(FileVersion._make, files))))
        return sorted(found, reverse=True)


def _group(label: str) -> str:
    return digest(f"manifests of {label}")


def _name(manifest: Manifest) -> str:
    return f"{_PREFIX}{manifest.model.request}.{digest(repr(sorted(manifest.keys)))}"
