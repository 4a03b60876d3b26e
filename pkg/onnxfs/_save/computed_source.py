"""Values that do not exist until they are read."""

from __future__ import annotations

import os
from bisect import bisect_right
from collections.abc import Awaitable, Callable
from typing import TypeAlias

from onnxfs._base.cancellation import checkpoint
from onnxfs._base.meter import Meter
from onnxfs._base.ranges import Piece
from onnxfs._io.source import Source

Make: TypeAlias = Callable[[], Awaitable[memoryview]]


class ComputedSource(Source):
    """Parts end to end. One is held at a time, so a reader that goes forward makes each once."""

    def __init__(self, meter: Meter) -> None:
        super().__init__("<new tensors>", 0, meter)
        self._starts: list[int] = []
        self._makers: list[Make] = []
        self._latest: tuple[int, memoryview] | None = None
        self._version = os.urandom(16).hex()

    def add(self, size: int, make: Make) -> int:
        """Append a part, and return its offset. `make` gives exactly `size` bytes, or raises."""
        self._starts.append(self.size)
        self._makers.append(make)
        self.size += size
        return self._starts[-1]

    @property
    def version(self) -> str:
        return self._version

    async def read(self, pieces: list[Piece]) -> None:
        for offset, target in pieces:
            filled = 0
            while filled < len(target):
                index = bisect_right(self._starts, offset + filled) - 1
                start = offset + filled - self._starts[index]
                part = (await self._part(index))[start : start + len(target) - filled]
                target[filled : filled + len(part)] = part
                filled += len(part)
                del part  # It would keep the whole part alive while the next is made.

    def close(self) -> None:
        self._latest = None

    async def _part(self, index: int) -> memoryview:
        latest = self._latest
        if not latest or latest[0] != index:
            checkpoint()
            self._latest = latest = None
            self._latest = latest = index, await self._makers[index]()
        return latest[1]
