"""Reads one stretch of a file over several connections, and checks that the parts fit together.

A host has served shifted bytes under correct headers. So each part begins with the last bytes of
the one before it, and the two must agree.
"""

from __future__ import annotations

from contextlib import closing
from itertools import pairwise

from onnxfs._base.limits import KIB
from onnxfs._base.ranges import Piece, cut
from onnxfs._base.waiting import together
from onnxfs._io.remote.http.overlaps import OVERLAP, DistinctiveSearch, is_distinctive
from onnxfs._io.remote.http.transfer import Transfer, Transfers, split_at

_SEARCH_STEP = 256 * KIB


class Part:
    """From `start` to `stop`. `before` is what the previous part has just before `start`."""

    def __init__(
        self, start: int, stop: int, pieces: list[Piece], before: bytearray | None
    ) -> None:
        self.start, self.stop = start, stop
        self.before = before
        self.head = bytearray(OVERLAP if before else 0)
        self.tail = bytearray(OVERLAP)
        self._pieces = pieces

    async def read(self, transfer: Transfer) -> None:
        head, end = self.head, bytearray(min(OVERLAP, self.stop - self.start))
        end_start = self.stop - len(end)
        body, last = split_at(self._pieces, end_start)
        overlap = [(self.start - OVERLAP, memoryview(head))] if head else []
        with closing(transfer):
            await transfer.read([*overlap, *body, (end_start, memoryview(end))])
        for offset, target in last:
            target[:] = memoryview(end)[offset - end_start :][: len(target)]
        self.tail[:] = (head + end)[-OVERLAP:]

    def distinctive_window(self) -> tuple[int, bytes] | None:
        search = DistinctiveSearch()
        head = self.start - OVERLAP, memoryview(self.head)
        tail = self.stop - OVERLAP, memoryview(self.tail)
        chunks = cut([head, *self._pieces, tail], _SEARCH_STEP)
        return next(filter(None, (search.feed(at, bytes(data)) for at, data in chunks)), None)


def divide(
    pieces: list[Piece], start: int, stop: int, count: int, before: bytearray | None
) -> list[Part]:
    """Parts of one length, that fill `pieces`."""
    parts = []
    for first, last in pairwise(start + (stop - start) * n // count for n in range(count + 1)):
        own, pieces = split_at(pieces, last)
        parts.append(Part(first, last, own, before))
        before = parts[-1].tail
    return parts


async def read_parts(transfers: Transfers, parts: list[Part], first: Transfer | None) -> float:
    """Returns the shortest wait for a new reply. `first` is open at the start of the first part."""
    new = [transfers.new(part.start - len(part.head), part.stop) for part in parts[bool(first) :]]
    pairs = zip(parts, [first, *new] if first else new, strict=True)
    await together([part.read(transfer) for part, transfer in pairs], len(parts))
    return min((transfer.waited for transfer in new), default=0)


async def fit_together(transfers: Transfers, parts: list[Part]) -> bool:
    """Whether no part that has been read is shifted."""
    if any(part.before and part.before != part.head for part in parts):
        return False
    # Zeros agree however they are shifted. Such a part is checked where it first has other bytes.
    unproven = [part for part in parts if part.head and not is_distinctive(bytes(part.head))]
    windows = list(filter(None, map(Part.distinctive_window, unproven)))
    checks = [_comes_again(transfers, *window) for window in windows]
    if not all(await together(checks, len(checks))):
        return False
    if windows and not transfers.agrees_with_start:
        transfers.agrees_with_start = await _agrees_with_start(transfers, windows[0][0] + OVERLAP)
        return transfers.agrees_with_start
    return True


async def _comes_again(transfers: Transfers, offset: int, window: bytes) -> bool:
    again = bytearray(len(window))
    with closing(transfers.new(offset, offset + len(again))) as transfer:
        await transfer.read([(offset, memoryview(again))])
    return again == window


async def _agrees_with_start(transfers: Transfers, stop: int) -> bool:
    """Ranges that are all shifted alike agree with each other, but not with a reply from byte 0.

    They have shown distinctive bytes before `stop`.
    """
    search, window = DistinctiveSearch(), None
    with closing(transfers.new(0, stop)) as transfer:
        await transfer.read([(0, memoryview(bytearray(OVERLAP)))])
        for offset in range(OVERLAP, stop, _SEARCH_STEP):
            chunk = bytearray(min(_SEARCH_STEP, stop - offset))
            await transfer.read([(offset, memoryview(chunk))])
            if window := search.feed(offset, bytes(chunk)):
                break
    return window is not None and await _comes_again(transfers, *window)
