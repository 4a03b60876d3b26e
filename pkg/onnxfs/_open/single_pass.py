"""Reads a model file once, front to back, keeping the weights as they go by."""

from __future__ import annotations

from onnxfs._base.arena import Arena
from onnxfs._base.limits import KIB
from onnxfs._base.memory import allocate
from onnxfs._base.ranges import Piece, Span
from onnxfs._format.catalog import Catalog
from onnxfs._format.outline import Outline
from onnxfs._format.scanner import Scanner
from onnxfs._io.source import Source
from onnxfs._open.scan import scan

_WINDOW = 256 * KIB


class SinglePass:
    """Each weight's bytes land in a buffer of their own, which then becomes its array."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._scratch = allocate(_WINDOW)
        self._arena = Arena(0)
        self._window = b""
        self._window_start = self._holes_seen = 0
        self._payloads: dict[int, memoryview] = {}

    async def run(self) -> Catalog:
        source = self._source
        async with source.streaming(0):
            source.meter.expect(source.size)
            self._arena = Arena(source.size)
            return await scan(source, self._advance, finish=self._advance)

    def take(self, outline: Outline, spans: list[Span]) -> memoryview:
        """An initializer's stored bytes, in a buffer that is now the caller's."""
        parts = [
            part if isinstance(part, bytes) else self._payloads.pop(part[0])
            for span in spans
            for part in outline.parts(*span)
        ]
        if len(parts) == 1 and isinstance(parts[0], memoryview):
            return parts[0]
        stored = allocate(sum(map(len, parts)))
        stored[:] = b"".join(parts)
        return stored

    async def _advance(self, scanner: Scanner) -> bytes:
        """One read finishes the weight that the last window ended in, and brings the next."""
        reached = self._window_start + len(self._window)
        pieces = self._capture(scanner, reached)
        start = max(scanner.position, reached)
        stop = min(scanner.position + max(scanner.needed, _WINDOW), scanner.size)
        length = max(stop - start, 0)
        fresh = self._scratch[:length] if length <= _WINDOW else allocate(length)
        await self._source.read([*pieces, (start, fresh)])
        self._window = self._window[scanner.position - self._window_start :] + fresh
        self._window_start = scanner.position
        return self._window

    def _capture(self, scanner: Scanner, reached: int) -> list[Piece]:
        pieces: list[Piece] = []
        window = memoryview(self._window)
        for start, stop, is_weight in scanner.holes[self._holes_seen :]:
            if is_weight:
                self._payloads[start] = payload = self._arena.allocate(stop - start)
                held = window[start - self._window_start : stop - self._window_start]
                payload[: len(held)] = held
                if stop > reached:
                    pieces.append((reached, payload[len(held) :]))
        self._holes_seen = len(scanner.holes)
        return pieces
