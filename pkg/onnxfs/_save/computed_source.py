"""Values that do not exist until they are read."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable
from typing import TypeAlias

from onnxfs._base.cancellation import checkpoint
from onnxfs._base.meter import Meter
from onnxfs._base.ranges import Piece, across
from onnxfs._io.source import Source

Make: TypeAlias = Callable[[], Awaitable[memoryview]]


class ComputedSource(Source):
    """Parts end to end. One is held at a time, so a reader that goes forward makes each once."""

    def __init__(self, meter: Meter) -> None:
        super().__init__("<new tensors>", 0, meter)
        self._bounds = [0]
        self._makers: list[Make] = []
        self._latest: tuple[int, memoryview] | None = None
        self._version = os.urandom(16).hex()

    def add(self, size: int, make: Make) -> int:
        """Append a part, and return its offset. `make` gives exactly `size` bytes, or raises."""
        self._makers.append(make)
        self.size += size
        self._bounds.append(self.size)
        return self._bounds[-2]

    @property
    def version(self) -> str:
        return self._version

    async def read(self, pieces: list[Piece]) -> None:
        for offset, target in pieces:
            for index, wanted, into in across(self._bounds, offset, target):
                into[:] = (await self._part(index))[wanted]

    def close(self) -> None:
        self._latest = None

    async def _part(self, index: int) -> memoryview:
        latest = self._latest
        if not latest or latest[0] != index:
            checkpoint()
            self._latest = latest = None
            self._latest = latest = index, await self._makers[index]()
        return latest[1]
