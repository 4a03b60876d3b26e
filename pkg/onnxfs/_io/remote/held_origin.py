"""Stands in for a host that could not be reached."""

from __future__ import annotations

from typing import Any

from onnxfs._base.messages import changed
from onnxfs._base.ranges import Piece
from onnxfs._base.waiting import JobLock
from onnxfs._io.cache.manifests import FileVersion
from onnxfs._io.remote.origin import Origin
from onnxfs._io.remote.visit import Visit, not_held
from onnxfs.errors import TransportError


class HeldOrigin(Origin):
    """Pinned to a cached version. For what the cache lacks, it tries the host once more."""

    def __init__(self, host: Origin, held: FileVersion, visit: Visit | None = None) -> None:
        super().__init__(host.label, held.size, host.meter)
        self.link = host.link
        self._host = host
        self._held = held
        self._visit = visit
        self._is_connected = False
        self._connecting = JobLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return HeldOrigin, (self._host, self._held)

    @property
    def version(self) -> str:
        return self._held.group

    async def cache_group(self) -> str:
        return self._held.group

    async def connect(self) -> None:
        async with self._connecting:
            if self._is_connected:
                return
            if not self._host.pinned:
                self._host.guard = self.guard
                try:
                    await self._host.pin()
                except TransportError as error:
                    raise not_held(error) from None
            if await self._host.cache_group() != self._held.group:
                if self._visit:
                    await self._visit.forget(self._held)
                raise changed(self.label)
            self._is_connected = True

    async def read(self, pieces: list[Piece]) -> None:
        if any(len(target) for _, target in pieces):
            await self.connect()
            await self._host.read(pieces)

    async def confirm(self) -> None:
        if self._is_connected:
            await self._host.confirm()

    async def open_stream(self, start: int, stop: int | None) -> None:
        if self._is_connected:
            await self._host.open_stream(start, stop)

    def close_stream(self) -> None:
        self._host.close_stream()

    def close(self) -> None:
        self._host.close()
