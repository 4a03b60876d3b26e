"""The rows of one table that runs have asked for."""

from __future__ import annotations

from math import ceil
from time import perf_counter

import numpy as np

from onnxfs._base.memory import Array, allocate
from onnxfs._base.ranges import Piece
from onnxfs._base.waiting import JobLock, together
from onnxfs._format.packing import to_array
from onnxfs._format.records import Record
from onnxfs._io.source import Source
from onnxfs._read.files import Files
from onnxfs._read.reader import Reader

_LARGE_SHARE = 0.25
"""Once runs have asked for this share of the rows, the rest is fetched too."""

_WAITING_SHARE = 0.5
_LEAST_WAITING = 0.5
"""The rest is also fetched once rows have taken this share of the time that the whole table would
take, and at least these seconds."""

_ABSENT = -1


class Rows:
    """Keeps each row once it is fetched. `parts` are tensors whose rows go together."""

    def __init__(self, parts: list[Record]) -> None:
        self.count = parts[0].shape[0]
        self._parts = parts
        self._slots: Array = np.full(
            self.count, _ABSENT, np.int32 if self.count < 2**31 else np.int64
        )
        """Where each row is in the stores."""
        self._stores = self._new_stores(0)
        self._held = 0
        self._waited = 0.0
        self._lock = JobLock()

    async def take(self, files: Files, rows: Array) -> list[Array]:
        """These rows of each part. They must be distinct, and in order."""
        if (self._slots[rows] == _ABSENT).any():
            async with self._lock:
                await self._fetch(files, rows[self._slots[rows] == _ABSENT])
        slots, stores = self._slots[rows], self._stores
        return [
            to_array(store[slots].reshape(-1).data, part.type, (len(rows), *part.shape[1:]))
            for part, store in zip(self._parts, stores, strict=True)
        ]

    async def _fetch(self, files: Files, missing: Array) -> None:
        started = perf_counter()
        async with Reader(files) as reader:
            sources = [await reader.source(files.group([part])[0]) for part in self._parts]
            if self._is_bulk_better(len(missing), sources[0]):
                missing = np.flatnonzero(self._slots == _ABSENT)
            stores = self._with_room_for(self._held + len(missing))
            pieces: dict[Source, list[Piece]] = {source: [] for source in sources}
            for source, part, store in zip(sources, self._parts, stores, strict=True):
                pieces[source] += _pieces(part, missing, store[self._held :])
            with files.model.meter.task(len(missing) * sum(store.shape[1] for store in stores)):
                jobs = [source.read(wanted) for source, wanted in pieces.items()]
                await together(jobs, sources[0].concurrency)
        # In this order, since `take` on another thread looks at the slots and then at the stores.
        self._stores = stores
        self._slots[missing] = np.arange(self._held, self._held + len(missing))
        self._held += len(missing)
        self._waited += perf_counter() - started

    def _is_bulk_better(self, missing: int, source: Source) -> bool:
        if self._held + missing >= _LARGE_SHARE * self.count:
            return True
        if not (missing and source.remote):
            return False
        link = source.remote.origin.link
        waiting = self._waited + ceil(missing / source.concurrency) * link.latency
        bulk = sum(part.nbytes for part in self._parts) / link.bandwidth
        return link.latency < np.inf and waiting > max(_WAITING_SHARE * bulk, _LEAST_WAITING)

    def _with_room_for(self, count: int) -> list[Array]:
        if count <= len(self._stores[0]):
            return self._stores
        stores = self._new_stores(min(2 * count, self.count))
        for new, old in zip(stores, self._stores, strict=True):
            new[: self._held] = old[: self._held]
        return stores

    def _new_stores(self, count: int) -> list[Array]:
        shapes = ((count, part.nbytes // self.count) for part in self._parts)
        return [np.ndarray(shape, np.uint8, allocate(shape[0] * shape[1])) for shape in shapes]


def _pieces(part: Record, rows: Array, store: Array) -> list[Piece]:
    """One for each stretch of consecutive rows, to fill `store` from its start."""
    size, target = store.shape[1], store.reshape(-1).data
    starts = np.flatnonzero(np.diff(rows, prepend=-2) > 1).tolist()
    return [
        (part.offset + int(rows[start]) * size, target[start * size : stop * size])
        for start, stop in zip(starts, [*starts[1:], len(rows)], strict=False)
    ]
