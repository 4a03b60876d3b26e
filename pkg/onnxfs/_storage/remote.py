"""A file across a network, read so that what is already held is not fetched again."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

from onnxfs._storage.link import Link
from onnxfs._storage.shelf import MemoryShelf, Shelf
from onnxfs._storage.source import Source
from onnxfs._vocabulary.memory import allocate
from onnxfs._vocabulary.ranges import Piece, Span, union
from onnxfs._vocabulary.steps import Plan, ready

if TYPE_CHECKING:
    from onnxfs._storage.cache import Cache, CacheShelf

Guard: TypeAlias = Callable[[Source, bool], Plan[None]]
"""Sees a whole-file download grow, and whether the host gave its length. Raises to end it."""

_MOSTLY = 0.75
"""With this share of a range lacking, one request through it beats many around what is held."""


class Origin(Source):
    """A source whose reads cost round trips."""

    link: Link
    guard: Guard | None = None
    may_be_compressed = False
    """Whether CORS could be hiding that the size is that of a compressed body."""

    @property
    @abstractmethod
    def version(self) -> str | None:
        """Names this file at its pinned version, or None if it must not be cached."""

    @property
    def modified(self) -> int | None:
        """The file's date in seconds, if the host gives one."""
        return None

    @property
    def is_local(self) -> bool:
        """Whether the whole file has been downloaded, so that reads are free."""
        return False

    def pin(self) -> Plan[None]:
        """Learn size and identity as cheaply as can be."""
        return self.expect(0, 1)

    def is_newer_than(self, model: Origin) -> Plan[bool]:
        """Whether the host shows that this file was published after `model` was pinned."""
        return ready(False)


class RemoteSource(Source):
    """An origin behind two shelves: what opening fetched, and the cache."""

    def __init__(self, origin: Origin, cache: Cache | None) -> None:
        self.origin = origin
        self.label, self.meter = origin.label, origin.meter
        self._cache = cache
        self._held = MemoryShelf()
        self._cached: CacheShelf | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return RemoteSource, (self.origin, self._cache)

    @property
    def size(self) -> int:  # type: ignore[override]
        return self.origin.size

    @property
    def pinned(self) -> bool:
        return self.origin.pinned

    def expect(self, start: int, stop: int | None) -> Plan[None]:
        yield from self._open_cache()
        start = self.reach(start)
        if not self.pinned or self._is_mostly_lacking(start, stop):
            yield from self.origin.expect(start, stop)

    def settle(self) -> None:
        self.origin.settle()

    def confirm(self) -> Plan[None]:
        return self.origin.confirm()

    def read(self, pieces: list[Piece]) -> Plan[None]:
        # Tied weights name one range, which need cross the network only once.
        distinct = {(offset, len(target)): target for offset, target in pieces}
        yield from self._read_distinct([(offset, first) for (offset, _), first in distinct.items()])
        for offset, target in pieces:
            if (first := distinct[offset, len(target)]) is not target:
                target[:] = first if isinstance(first, memoryview) else bytes(first)

    def _read_distinct(self, pieces: list[Piece]) -> Plan[None]:
        yield from self._open_cache()
        pieces = yield from self._held.serve(pieces)
        if self._cached:
            pieces = self._cached.close_gaps((yield from self._cached.serve(pieces)))
        if pieces:
            yield from self.origin.read(pieces)
            # The replies that have just come may have ruled out caching.
            if self._cached and self.origin.version:
                yield from self._cached.keep(pieces)

    def hold(self, spans: list[Span]) -> Plan[None]:
        """Fetch these ranges together, as far as the file goes, and keep them for later reads."""
        spans = [(start, min(stop, self.size)) for start, stop in spans]
        for shelf in self._shelves:
            spans = [part for span in union(spans) for part in shelf.lacking(*span)]
        pieces = [(start, allocate(stop - start)) for start, stop in spans]
        yield from self.read(list(pieces))
        for start, data in pieces:
            self._held.put(start, data)

    def reach(self, offset: int) -> int:
        """Where the bytes that can be read from `offset` without a request end."""
        if self.origin.is_local:
            return max(offset, self.size)
        while (further := max(shelf.reach(offset) for shelf in self._shelves)) > offset:
            offset = further
        return offset

    def is_partly_cached(self) -> Plan[bool]:
        yield from self._open_cache()
        return bool(self._cached and self._cached.lacking(0, self.size) != [(0, self.size)])

    def has_vouched_for(self, others: list[RemoteSource]) -> bool:
        """Whether the cache has seen this version of the file published along with `others`."""
        return bool(self._cached and (note := _note(others)) and self._cached.has_note(note))

    def vouch_for(self, others: list[RemoteSource]) -> Plan[None]:
        if self._cached and (note := _note(others)):
            yield from self._cached.add_note(note)

    def close(self) -> None:
        self.origin.close()
        self._held = MemoryShelf()

    @property
    def _shelves(self) -> list[Shelf]:
        return [self._held, self._cached] if self._cached else [self._held]

    def _open_cache(self) -> Plan[None]:
        if self._cache and not self.pinned:
            # Ask for next to nothing until it is known whether the cache has this version.
            yield from self.origin.pin()
        if self._cache and not self._cached and (version := self.origin.version):
            self._cached = yield from self._cache.shelf(version)

    def _is_mostly_lacking(self, start: int, stop: int | None) -> bool:
        stop = self.size if stop is None else min(stop, self.size)
        return start < stop and all(
            sum(last - first for first, last in shelf.lacking(start, stop))
            > (stop - start) * _MOSTLY
            for shelf in self._shelves
        )


def _note(sources: list[RemoteSource]) -> str | None:
    versions = [source.origin.version or "" for source in sources]
    return "\n".join(sorted(versions)) if all(versions) else None
