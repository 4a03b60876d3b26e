"""Reads a model file once, front to back, keeping the payloads that are wanted as they go by."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from onnxfs._base.limits import KIB, MIB
from onnxfs._base.memory import allocate
from onnxfs._base.ranges import Piece, Target
from onnxfs._format.catalog import Catalog
from onnxfs._format.scanner import Hole, Scanner
from onnxfs._io.remote.source import RemoteSource
from onnxfs._io.source import TO_THE_END
from onnxfs._open.scan import scan

_WINDOW = 256 * KIB

_ALWAYS_HOPPED = 4 * MIB
"""The first windows may have been waiting in a buffer, which makes any link look fast."""


Choose: TypeAlias = Callable[[Scanner, Hole], "Target | None"]
"""Gives the buffer that a payload is to be kept in, or None to pass over it."""


class SinglePass:
    """Each payload that is wanted lands in a buffer of its own, which the caller then takes."""

    def __init__(self, source: RemoteSource, choose: Choose, *, hops: bool = False) -> None:
        """With `hops`, a long payload that is not wanted costs a new request, and not its bytes."""
        self.payloads: dict[int, Target] = {}
        """By where each starts in the file."""
        self._source = source
        self._choose = choose
        self._hops = hops
        self._scratch = allocate(_WINDOW)
        self._window = b""
        self._window_start = self._holes_seen = 0

    async def run(self) -> Catalog:
        source = self._source
        async with source.streaming(0, None if self._hops else TO_THE_END):
            source.meter.expect(source.size)
            return await scan(source.label, source.size, self._advance, finish=self._advance)

    async def _advance(self, scanner: Scanner) -> bytes:
        """One read finishes the weight that the last window ended in, and brings the next."""
        reached = self._window_start + len(self._window)
        pieces = self._capture(scanner, reached)
        start = max(scanner.position, reached)
        stop = min(scanner.position + max(scanner.needed, _WINDOW), scanner.size)
        length = max(stop - start, 0)
        fresh = self._scratch[:length] if length <= _WINDOW else allocate(length)
        if self._hops and not pieces:
            await self._hop(reached, start)
        await self._source.read([*pieces, (start, fresh)])
        self._window = self._window[scanner.position - self._window_start :] + fresh
        self._window_start = scanner.position
        return self._window

    async def _hop(self, start: int, stop: int) -> None:
        source = self._source
        # Leaving a stream wastes the bytes in flight as well as a round trip.
        if stop - start > min(2 * source.origin.link.round_trip_bytes, _ALWAYS_HOPPED):
            source.meter.expect(start - stop)
            await source.open_stream(stop, None)

    def _capture(self, scanner: Scanner, reached: int) -> list[Piece]:
        pieces: list[Piece] = []
        window = memoryview(self._window)
        for hole in scanner.holes[self._holes_seen :]:
            if (payload := self._choose(scanner, hole)) is not None:
                start, stop, _ = hole
                self.payloads[start] = payload
                held = window[start - self._window_start : stop - self._window_start]
                payload[: len(held)] = held
                if stop > reached:
                    pieces.append((reached, payload[len(held) :]))
        self._holes_seen = len(scanner.holes)
        return pieces
