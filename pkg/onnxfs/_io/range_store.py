"""Ranges of a remote file that can be read without a request."""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_right

from onnxfs._base.limits import MIB
from onnxfs._base.locks import new_lock
from onnxfs._base.ranges import Piece, Span, Target, copy
from onnxfs._base.waiting import together


class RangeStore(ABC):
    """An index of held spans. They may overlap, but none lies inside another."""

    loads_at_once = 1

    def __init__(self) -> None:
        self._spans: list[Span] = []
        self._lock = new_lock()

    @abstractmethod
    async def _load(self, span: Span) -> Target | None:
        """The bytes of a held span, or None if they turn out to be gone."""

    def reach(self, offset: int) -> int:
        """Where the held bytes that continue from `offset` end."""
        with self._lock:
            while (span := self._at_or_after(offset)) and span[0] <= offset:
                offset = span[1]
        return offset

    def lacking(self, start: int, stop: int) -> list[Span]:
        """The parts of a range that are not held."""
        return [(first, last) for first, last, span in self._divide(start, stop) if not span]

    async def serve(self, pieces: list[Piece]) -> list[Piece]:
        """Fill what can be filled from here, and return the rest."""
        if not self._spans:
            return pieces
        rest: list[Piece] = []
        wanted: dict[Span, list[Piece]] = {}
        for offset, target in pieces:
            for first, last, span in self._divide(offset, offset + len(target)):
                part = first, target[first - offset : last - offset]
                (wanted.setdefault(span, []) if span else rest).append(part)
        copies = [self._copy(span, parts) for span, parts in wanted.items()]
        for unserved in await together(copies, self.loads_at_once):
            rest += unserved
        return rest

    async def _copy(self, span: Span, parts: list[Piece]) -> list[Piece]:
        data = await self._load(span)
        if data is None:
            self._forget(span)
            return parts
        for offset, target in parts:
            start = offset - span[0]
            copy(data[start : start + len(target)], target)
        return []

    def _remember(self, span: Span) -> None:
        with self._lock:
            known = self._at_or_after(span[0])
            if known and known[0] <= span[0] and known[1] >= span[1]:
                return
            first = last = bisect_right(self._spans, (span[0], -1))
            while last < len(self._spans) and self._spans[last][1] <= span[1]:
                last += 1
            self._spans[first:last] = [span]

    def _forget(self, span: Span) -> None:
        with self._lock:
            index = bisect_right(self._spans, span) - 1
            if index >= 0 and self._spans[index] == span:
                del self._spans[index]

    def _at_or_after(self, offset: int) -> Span | None:
        """The held span that reaches furthest from `offset`, or else the next one."""
        index = bisect_right(self._spans, (offset, float("inf")))
        if index and self._spans[index - 1][1] > offset:
            return self._spans[index - 1]
        return self._spans[index] if index < len(self._spans) else None

    def _divide(self, start: int, stop: int) -> list[tuple[int, int, Span | None]]:
        parts: list[tuple[int, int, Span | None]] = []
        with self._lock:
            while start < stop:
                span = self._at_or_after(start)
                if span and span[0] <= start:
                    parts.append((start, min(span[1], stop), span))
                else:
                    parts.append((start, min(span[0], stop) if span else stop, None))
                start = parts[-1][1]
        return parts


class ReadAheadBuffer(RangeStore):
    """What was fetched while opening. The oldest goes first when it is full."""

    CAPACITY = 32 * MIB

    def __init__(self) -> None:
        super().__init__()
        self._data: dict[Span, Target] = {}
        self._size = 0

    def put(self, offset: int, data: Target) -> None:
        span = offset, offset + len(data)
        self._data[span] = data
        self._size += len(data)
        self._remember(span)
        while self._size > self.CAPACITY and len(self._data) > 1:
            oldest = next(iter(self._data))
            self._size -= len(self._data.pop(oldest))
            self._forget(oldest)

    async def _load(self, span: Span) -> Target | None:
        return self._data.get(span)
