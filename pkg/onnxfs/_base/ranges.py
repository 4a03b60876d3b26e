"""Byte ranges, and the buffers they are read into."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import Protocol, TypeAlias

Span: TypeAlias = tuple[int, int]
"""`start` and `stop`, as in a slice."""


class Foreign(Protocol):
    """Memory outside Python's heap, which slices and assigns like a memoryview."""

    def __len__(self) -> int: ...
    def __getitem__(self, part: slice, /) -> Foreign: ...
    def __setitem__(self, part: slice, data: bytes | memoryview, /) -> None: ...
    def __bytes__(self) -> bytes: ...

    def copy_to(self, target: Target) -> None:
        """Fill a target of the same length."""

    def read_from(self, descriptor: int, offset: int) -> int:
        """Fill this memory from an open file, and return how many bytes came."""


Target: TypeAlias = "memoryview | Foreign"
Piece: TypeAlias = tuple[int, Target]
"""An offset in a file, and the buffer to fill from there."""


def copy(data: bytes | Target, target: Target) -> None:
    """Fill a target from as many bytes, in whichever memory each lies."""
    if isinstance(data, (bytes, memoryview)):
        target[:] = data
    else:
        data.copy_to(target)


def extent(pieces: list[Piece]) -> Span:
    """From the first to the last byte of pieces that are in order."""
    offset, target = pieces[-1]
    return pieces[0][0], offset + len(target)


def runs(pieces: Iterable[Piece], gap: int, size: int) -> list[list[Piece]]:
    """Group pieces into runs that one forward pass can fill.

    Within a run, pieces are in order, never overlap and lie at most `gap` apart.
    A run that has grown to `size` takes no further piece.
    """
    found: list[list[Piece]] = []
    run: list[Piece] = []
    full = position = -1
    for piece in sorted(pieces, key=itemgetter(0)):
        offset, target = piece
        if not (length := len(target)):
            continue
        if position <= offset <= position + gap and offset < full:
            run.append(piece)
        else:
            run = [piece]
            found.append(run)
            full = offset + size
        position = offset + length
    return found


def cut(pieces: Iterable[Piece], size: int) -> Iterator[Piece]:
    """The same bytes, in pieces of at most `size`."""
    for piece in pieces:
        offset, target = piece
        if len(target) <= size:
            yield piece
        else:
            for start in range(0, len(target), size):
                yield offset + start, target[start : start + size]


def union(spans: Iterable[Span], gap: int = 0) -> list[Span]:
    """The fewest spans that cover these, bridging gaps of at most `gap`."""
    joined: list[Span] = []
    for start, stop in sorted(spans):
        if joined and start <= joined[-1][1] + gap:
            joined[-1] = joined[-1][0], max(stop, joined[-1][1])
        elif start < stop:
            joined.append((start, stop))
    return joined


def across(bounds: list[int], offset: int, target: Target) -> Iterator[tuple[int, slice, Target]]:
    """For parts that lie end to end between `bounds`: which bytes of which part go where."""
    while len(target):
        index = bisect_right(bounds, offset) - 1
        start, size = offset - bounds[index], min(bounds[index + 1] - offset, len(target))
        yield index, slice(start, start + size), target[:size]
        offset, target = offset + size, target[size:]
