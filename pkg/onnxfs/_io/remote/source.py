"""A file across a network, read so that what is already held is not fetched again."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import cycle
from typing import TYPE_CHECKING, Any

from onnxfs._base.driver import Job
from onnxfs._base.limits import MIB
from onnxfs._base.memory import allocate
from onnxfs._base.platform import CONNECTIONS
from onnxfs._base.ranges import Piece, Span, copy, union
from onnxfs._base.waiting import JobLock, together
from onnxfs._io.range_store import RangeStore, ReadAheadBuffer
from onnxfs._io.remote.origin import Origin
from onnxfs._io.source import Source
from onnxfs._io.transient import allocate_transient

if TYPE_CHECKING:
    from onnxfs._io.cache.cache import Cache, CachedFile
    from onnxfs._io.remote.visit import Visit

_MOSTLY = 0.75
"""With this share of a range lacking, one request through it beats many around what is held."""


class RemoteSource(Source):
    """Reads from what opening fetched, then from the cache, and only then from the origin."""

    block_size = 16 * MIB
    concurrency = CONNECTIONS

    def __init__(
        self, origin: Origin, cache: Cache | None, visit: Visit | None = None, path: str = ""
    ) -> None:
        """`path` is how the model names this file."""
        self.origin = self.host = origin
        """The two differ when the cache stands in for the host."""
        self.visit = visit
        self.label, self.meter = origin.label, origin.meter
        self.cached: CachedFile | None = None
        self._cache = cache
        self._path = path
        self._held = ReadAheadBuffer()
        self._has_opened_cache = self._has_kept_download = False
        self._opening = JobLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return RemoteSource, (self.origin, self._cache)

    @property
    def is_offline(self) -> bool:
        """Whether the version was taken from the cache, unasked."""
        return self.origin is not self.host

    @property
    def size(self) -> int:  # type: ignore[override]
        return self.origin.size

    @property
    def pinned(self) -> bool:
        return self.origin.pinned

    @property
    def version(self) -> str | None:
        from onnxfs._io.cache.store import digest

        if version := self.origin.version:
            return version if self.is_offline else digest(version)  # The cache has only the hash.
        # A download can be named by its content. For any other file that would take a download.
        return None if self.origin.is_local else repr((self.label, self.size))

    @property
    def remote(self) -> RemoteSource:
        return self

    @property
    def may_be_a_page(self) -> bool:
        """Whether the host answered as it would with a web page: whole, or labelled as one."""
        return self.origin.is_local or self.origin.is_labelled_html

    async def open_stream(self, start: int, stop: int | None) -> None:
        await self.pin()
        if self.cached:
            self.cached.expect(range(start, stop or start))
        start = self.reach(start)
        if not self.pinned or self._is_mostly_lacking(start, stop):
            await self.origin.open_stream(start, stop)

    def close_stream(self) -> None:
        self.origin.close_stream()
        if self.cached:
            self.cached.expect(range(0))

    async def confirm(self) -> None:
        await self.origin.confirm()

    async def read(self, pieces: list[Piece]) -> None:
        # Tied weights name one range, which need cross the network only once.
        distinct = {(offset, len(target)): target for offset, target in pieces}
        fetched = await self._fetch([(offset, first) for (offset, _), first in distinct.items()])
        if self.cached and fetched:
            await self.cached.keep(fetched)
        for offset, target in pieces:
            if (first := distinct[offset, len(target)]) is not target:
                copy(first, target)

    async def _fetch(self, pieces: list[Piece]) -> list[Piece]:
        """Fill the pieces, and return those that the cache should be given."""
        await self.pin()
        pieces = await self._held.serve(pieces)
        if self.cached and not self.origin.is_local:
            pieces = self.cached.close_gaps(await self.cached.serve(pieces))
        if not pieces:
            return []
        await self.origin.read(pieces)
        # The replies that have just come may have ruled out ranges, or caching.
        if self.origin.is_local:
            await self.pin()
            return []
        return pieces if self.cached and self.origin.cache_key else []

    async def hold(self, spans: list[Span]) -> None:
        """Fetch these ranges together, as far as the file goes, and keep them for later reads."""
        spans = [(start, min(stop, self.size)) for start, stop in spans]
        for store in self._stores:
            spans = [part for span in union(spans) for part in store.lacking(*span)]
        pieces = [(start, allocate_transient(stop - start)) for start, stop in spans]
        await self.read(pieces)
        for start, data in pieces:
            self._held.put(start, data)

    def reach(self, offset: int) -> int:
        """Where the bytes that can be read from `offset` without a request end."""
        if self.origin.is_local:
            return max(offset, self.size)
        while (further := max(store.reach(offset) for store in self._stores)) > offset:
            offset = further
        return offset

    async def pin(self) -> None:
        """With a cache, learn the version and what is held of it. Without, the first read pins."""
        if self._cache and self._needs_opening():
            async with self._opening:
                if self._needs_opening():
                    await self._open_cache(self._cache)

    async def fill_cache(self) -> None:
        """Fetch what the cache lacks, for as long as the cache takes it.

        Each block is written while the next arrives, since a browser takes about as long for both.
        """
        cached = self.cached
        assert cached
        fetched: list[Piece] = []
        for start, stop in cached.lacking(0, self.size):
            async with self.streaming(start, stop):
                for block in blocks(start, stop, self.block_size, buffers=2):
                    if cached.is_full:
                        return
                    jobs: list[Job[Any]] = [self._fetch([block]), cached.keep(fetched)]
                    fetched, _ = await together(jobs, len(jobs))
        await cached.keep(fetched)

    async def is_partly_cached(self) -> bool:
        """Whether the cache has some of the file, but not all. One pass suits none or all."""
        await self.pin()
        return bool(self.cached and self.cached.lacking(0, self.size) not in ([], [(0, self.size)]))

    def was_seen_with(self, others: list[RemoteSource]) -> bool:
        """Whether the cache has seen this version of the file published along with `others`."""
        return bool(self.cached and (note := _note(others)) and self.cached.has_note(note))

    async def note_seen_with(self, others: list[RemoteSource]) -> None:
        if self.cached and (note := _note(others)):
            await self.cached.add_note(note)

    def close(self) -> None:
        self.origin.close()
        self._held = ReadAheadBuffer()

    @property
    def _stores(self) -> list[RangeStore]:
        return [self._held, self.cached] if self.cached else [self._held]

    def _needs_opening(self) -> bool:
        return not self._has_opened_cache or (self.origin.is_local and not self._has_kept_download)

    async def _open_cache(self, cache: Cache) -> None:
        visit = self.visit
        # Ask for next to nothing until it is known whether the cache has this version.
        if not self.pinned and (held := await (visit.pin(self.host) if visit else self.host.pin())):
            from onnxfs._io.remote.held_origin import HeldOrigin

            self.origin = HeldOrigin(self.host, held, visit)
            self.origin.guard = self.host.guard
        origin = self.origin
        group = await origin.cache_group()
        self.cached = await cache.file(group) if group else None
        if self.cached and origin.is_local:
            await self._keep_download(self.cached)
        if group and visit and not self.is_offline:
            await visit.note_version(origin, group, self._path)
        self._has_opened_cache, self._has_kept_download = True, origin.is_local

    async def _keep_download(self, cached: CachedFile) -> None:
        for span in cached.lacking(0, self.size):
            for block in blocks(*span, self.block_size):
                if cached.is_full:
                    return
                await self.origin.read([block])
                await cached.keep([block])

    def _is_mostly_lacking(self, start: int, stop: int | None) -> bool:
        stop = self.size if stop is None else min(stop, self.size)
        return start < stop and all(
            sum(last - first for first, last in store.lacking(start, stop))
            > (stop - start) * _MOSTLY
            for store in self._stores
        )


def blocks(start: int, stop: int, size: int, buffers: int = 1) -> Iterator[tuple[int, memoryview]]:
    """A range in pieces that take turns at a few buffers."""
    offsets = range(start, stop, size)
    shared = [allocate(min(size, stop - offset)) for offset in offsets[:buffers]]
    for offset, buffer in zip(offsets, cycle(shared)):
        yield offset, buffer[: stop - offset]


def _note(sources: list[RemoteSource]) -> str | None:
    versions = [source.origin.cache_key or "" for source in sources]
    return "\n".join(sorted(versions)) if all(versions) else None
