"""A file of one opened model, as a data file of another."""

from __future__ import annotations

import os
from typing import Any

from onnxfs._base.meter import Meter
from onnxfs._base.ranges import Piece
from onnxfs._format.records import Record
from onnxfs._io.source import Source
from onnxfs._read.files import Files
from onnxfs._read.reader import confirmed_sources
from onnxfs.errors import Error


class SharedSource(Source):
    """The owner pins the file and checks its tensors at the first read, and goes on owning it.

    It reaches only as far as the tensors that were added, since a remote file has no size yet.
    """

    def __init__(self, owner: Files, location: str | None, meter: Meter) -> None:
        super().__init__(location or "", 0, meter)
        self._owner = owner
        self._location = location
        self._records: list[Record] = []
        self._confirmed: Source | None = None
        self._version = os.urandom(16).hex()
        state = owner.model if location is None else owner.at(location).state
        if not isinstance(state, Error):
            self.label, self.path = state.label, state.path
            self.block_size, self.concurrency = state.block_size, state.concurrency
            self._version = (state.pinned and state.version) or self._version

    def add(self, record: Record) -> None:
        for part in (record, *record.blobs()):
            self._records.append(part)
            self.size = max(self.size, part.offset + part.nbytes)

    @property
    def version(self) -> str:
        return self._version

    async def read(self, pieces: list[Piece]) -> None:
        source = await self._source()
        with source.meter.task(sum(len(target) for _, target in pieces)):
            await source.read(pieces)
        for offset, target in pieces:
            self._account(offset, len(target))

    async def confirm(self) -> None:
        await (await self._source()).confirm()

    async def open_stream(self, start: int, stop: int | None) -> None:
        await (await self._source()).open_stream(start, stop)

    def close_stream(self) -> None:
        if self._confirmed:
            self._confirmed.close_stream()

    def blob(self, offset: int, length: int) -> Any:
        return self._confirmed and self._confirmed.blob(offset, length)

    async def _source(self) -> Source:
        if self._confirmed is None:
            self._confirmed = (await confirmed_sources(self._owner, self._records))[self._location]
        return self._confirmed
