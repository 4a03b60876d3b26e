"""Keeps fetched ranges between runs.

A file's version has a group, named by a hash, so no URL or token is stored. Each entry is one
range, named `start-stop-crc32`. Entries never change and are checked whenever they are read, so
writers need no lock, and a damaged or missing entry is only a miss.
"""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TypeAlias
from zlib import crc32

from onnxfs._base import platform
from onnxfs._base.limits import GIB, KIB, MIB
from onnxfs._base.memory import allocate
from onnxfs._base.ranges import Piece, Span, cut, extent, runs
from onnxfs._base.settings import positive_setting
from onnxfs._base.waiting import JobLock, together
from onnxfs._io.cache.folder_store import FolderStore
from onnxfs._io.cache.store import Store, digest
from onnxfs._io.range_store import RangeStore

CacheSetting: TypeAlias = bool | str | os.PathLike[str]

_ENTRY = re.compile(r"([0-9]+)-([0-9]+)-([0-9a-f]{8})")
_ENTRY_SIZE = 2 * MIB
_PADDING = 64 * KIB
_DEFAULT_BOUND = 4 * GIB

_entries_written: Counter[str] = Counter()
"""By group, in this process. So an open model learns of what a later `prefetch` has kept."""


def open_cache(setting: CacheSetting) -> Cache:
    """The default cache, or the one in a folder."""
    return Cache(_default_store() if isinstance(setting, bool) else FolderStore(setting), setting)


def _default_store() -> Store:
    if folder := os.environ.get("ONNXFS_CACHE"):
        return FolderStore(folder)
    runtime = platform.environment().runtime
    if runtime == "native":
        from platformdirs import user_cache_dir

        return FolderStore(user_cache_dir("onnxfs"))
    if runtime not in ("page", "worker"):
        folder = os.path.expanduser("~/.cache/onnxfs")
        if runtime == "node" and platform.has_file_system():
            from onnxfs._io.browser.node_cache import mount_user_cache

            mount_user_cache(folder)
        return FolderStore(folder)
    from onnxfs._io.cache.browser_store import BrowserStore

    return BrowserStore()


class Cache:
    """A store under a size bound. The files that were used least recently go first."""

    def __init__(self, store: Store, setting: CacheSetting) -> None:
        self.store = store
        self._setting = setting
        self._bound = int(positive_setting("ONNXFS_CACHE_BYTES", _DEFAULT_BOUND))
        self._room = 0
        """What may be written before the store is measured again."""
        self._measuring = JobLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return open_cache, (self._setting,)

    async def file(self, group: str) -> CachedFile:
        names: list[str] = []
        with suppress(OSError):
            names = await self.store.open_group(group)
        return CachedFile(self, group, names)

    async def look_at(self, group: str) -> CachedFile:
        """`file`, without putting off its eviction."""
        names: list[str] = []
        with suppress(OSError):
            names = await self.store.names(group)
        return CachedFile(self, group, names)

    async def clear(self) -> None:
        for stored in await self.store.groups():
            await self.store.remove(stored.group)

    async def make_room(self, size: int, group: str) -> bool:
        """Whether `size` more bytes of `group` fit, after evicting other groups if need be."""
        async with self._measuring:
            if size > self._room:
                free = await self._evict(size, group)
                # Other models and processes write too, so only a share is counted on.
                self._room = min(free, max(size, self._bound // 16))
            if size > self._room:
                return False
            self._room -= size
            return True

    async def _evict(self, size: int, group: str) -> int:
        """Free `size` bytes at the cost of other groups, if it can be done. Gives what is free."""
        groups = sorted(await self.store.groups())
        sizes = {stored.group: held_bytes(stored.names) for stored in groups}
        free = self._bound - sum(sizes.values())
        if sizes.get(group, 0) + size <= self._bound:
            for stored in groups:
                if size > free and stored.group != group:
                    await self.store.remove(stored.group)
                    free += sizes[stored.group]
        return free


class CachedFile(RangeStore):
    """The cached ranges of one version of one file."""

    loads_at_once = 4

    def __init__(self, cache: Cache, group: str, names: list[str]) -> None:
        super().__init__()
        self._cache = cache
        self.group = group
        self._names: set[str] = set()
        self._checksums: dict[Span, str] = {}
        self._writes_seen = _entries_written[group]
        self._latest: tuple[Span, memoryview] | None = None
        self._expected = range(0)
        self._ahead: dict[Span, memoryview | None] = {}
        self.is_full = False
        self.failure = "The model does not fit in the cache. ONNXFS_CACHE_BYTES sets its size."
        """Why the cache is full, or has dropped what it held."""
        self._add_names(names)

    def expect(self, positions: range) -> None:
        """Reads will go through this range in order, so entries are worth loading ahead."""
        self._expected, self._ahead = positions, {}

    async def serve(self, pieces: list[Piece]) -> list[Piece]:
        rest = await super().serve(pieces)
        if rest and self._writes_seen != _entries_written[self.group]:
            self._writes_seen = _entries_written[self.group]
            with suppress(OSError):
                self._add_names(await self._cache.store.names(self.group))
            rest = await super().serve(rest)
        reached = max((offset + len(target) for offset, target in pieces), default=-1)
        if reached in self._expected:
            stop = min(reached + self.loads_at_once * _ENTRY_SIZE, self._expected.stop)
            spans = [
                span for *_, span in self._divide(reached, stop) if span and span[0] >= reached
            ]
            if (spans := spans[: self.loads_at_once]) and spans[0] not in self._ahead:
                loaded = await together([self._read_entry(span) for span in spans], len(spans))
                self._ahead = dict(zip(spans, loaded, strict=True))
        return rest

    def close_gaps(self, pieces: list[Piece]) -> list[Piece]:
        """Add the padding between neighbours, so that they make one entry and not one each."""
        closed: list[Piece] = []
        for run in runs(pieces, _PADDING, _ENTRY_SIZE):
            position = run[0][0]
            for offset, target in run:
                closed += [(a, allocate(b - a)) for a, b in self.lacking(position, offset)]
                closed.append((offset, target))
                position = offset + len(target)
        return closed

    async def keep(self, pieces: list[Piece]) -> None:
        entries = runs(cut(pieces, _ENTRY_SIZE), 0, _ENTRY_SIZE)
        # Room is made in turn, so that the writes need not wait for one another.
        fitting = [run for run in entries if await self._reserve(run)]
        await together([self._keep_entry(run) for run in fitting], self.loads_at_once)

    async def is_whole(self, size: int) -> bool:
        """Whether the store holds every byte by now."""
        return not (await self._cache.look_at(self.group)).lacking(0, size)

    def has_note(self, text: str) -> bool:
        return digest(text) in self._names

    async def add_note(self, text: str) -> None:
        with suppress(OSError):
            await self._cache.store.put(self.group, digest(text), b"")
            self._names.add(digest(text))

    def _add_names(self, names: list[str]) -> None:
        self._names.update(names)
        for span, checksum in _entries(names):
            self._checksums[span] = checksum
            self._remember(span)

    async def _reserve(self, run: list[Piece]) -> bool:
        start, stop = extent(run)
        try:
            self.is_full = self.is_full or not await self._cache.make_room(stop - start, self.group)
        except OSError as error:
            self._give_up(error)
        return not self.is_full

    async def _keep_entry(self, run: list[Piece]) -> None:
        start, stop = extent(run)
        data = b"".join(t if isinstance(t, memoryview) else bytes(t) for _, t in run)
        checksum = f"{crc32(data):08x}"
        name = f"{start}-{stop}-{checksum}"
        try:
            await self._cache.store.put(self.group, name, data)
        except OSError as error:
            self._give_up(error)
        else:
            self._add_names([name])
            self._writes_seen += 1
            _entries_written[self.group] += 1

    def _give_up(self, error: OSError) -> None:
        self.is_full, self.failure = True, f"The cache cannot be written to: {error}"

    async def _load(self, span: Span) -> memoryview | None:
        # Scanning comes back to one entry for each header in it.
        if (latest := self._latest) and latest[0] == span:
            return latest[1]
        data = self._ahead.pop(span, None) or await self._read_entry(span)
        if data:
            self._latest = span, data
        return data

    async def _read_entry(self, span: Span) -> memoryview | None:
        checksum = self._checksums[span]
        name = f"{span[0]}-{span[1]}-{checksum}"
        with suppress(OSError):
            data = await self._cache.store.get(self.group, name)
            if len(data) == span[1] - span[0] and f"{crc32(data):08x}" == checksum:
                return memoryview(data)
            # Left in place, it would hide the smaller entries that replace it.
            await self._cache.store.discard(self.group, name)
        return None


def _entries(names: list[str]) -> Iterator[tuple[Span, str]]:
    for match in filter(None, map(_ENTRY.fullmatch, names)):
        if int(match[1]) < int(match[2]):
            yield (int(match[1]), int(match[2])), match[3]


def held_bytes(names: list[str]) -> int:
    return sum(stop - start for (start, stop), _ in _entries(names))
