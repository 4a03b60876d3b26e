"""Sources that the caller already holds: a buffer, or an open file object."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from onnxfs._base.cancellation import checkpoint
from onnxfs._base.limits import KIB, MIB
from onnxfs._base.locks import new_lock
from onnxfs._base.messages import changed, quote
from onnxfs._base.meter import Meter
from onnxfs._base.ranges import Piece, cut, extent, runs
from onnxfs._io.source import Source, closed_error
from onnxfs.errors import SourceChangedError

_STEP = 4 * MIB


class MemorySource(Source):
    """A buffer, used where it lies."""

    is_in_memory = True

    def __init__(self, label: str, data: Any, meter: Meter) -> None:
        view = memoryview(data)
        if not (view.c_contiguous and view.nbytes):
            view = memoryview(view.tobytes())
        self._data: memoryview | None = view.cast("B").toreadonly()
        super().__init__(label, view.nbytes, meter)

    def __reduce__(self) -> tuple[Any, ...]:
        return MemorySource, (self.label, bytes(self.view(0, self.size)), self.meter)

    async def read(self, pieces: list[Piece]) -> None:
        data = self.view(0, self.size)
        for run in runs(pieces, 0, _STEP):
            for offset, target in run:
                target[:] = data[offset : offset + len(target)]
            start, stop = extent(run)
            self._account(start, stop - start)

    def view(self, offset: int, length: int) -> memoryview:
        if (data := self._data) is None:
            raise closed_error()
        return data[offset : offset + length]

    def close(self) -> None:
        self._data = None


class StreamSource(Source):
    """A seekable file object that has no descriptor of its own, such as a zip member."""

    read_ahead = 64 * KIB
    is_in_memory = True

    def __init__(self, label: str, stream: BinaryIO, meter: Meter) -> None:
        self._stream: BinaryIO | None = stream
        self._lock = new_lock()
        position = stream.tell()
        stream.seek(0, os.SEEK_END)
        super().__init__(label, stream.tell(), meter)
        stream.seek(position)

    async def read(self, pieces: list[Piece]) -> None:
        # In order, since a compressed stream starts over to seek backwards.
        for run in runs(pieces, 0, self.size):
            for offset, target in cut(run, _STEP):
                checkpoint()
                target[:] = self._read_exactly(offset, len(target))
                self._account(offset, len(target))

    async def confirm(self) -> None:
        with self._borrowed() as stream:
            stream.seek(0, os.SEEK_END)
            if stream.tell() != self.size:
                raise changed(self.label)

    def close(self) -> None:
        self._stream = None

    def _read_exactly(self, offset: int, length: int) -> bytes:
        parts = []
        with self._borrowed() as stream:
            stream.seek(offset)
            while length and (part := stream.read(length)):
                parts.append(part)
                length -= len(part)
        if length:
            raise changed(self.label)
        return b"".join(parts)

    @contextmanager
    def _borrowed(self) -> Iterator[BinaryIO]:
        """The stream, for one thread at a time."""
        if (stream := self._stream) is None:
            raise closed_error()
        if getattr(stream, "closed", False):
            raise SourceChangedError(
                f"{quote(self.label)} was closed. Keep it open for as long as the model is read."
            )
        with self._lock:
            try:
                yield stream
            except EOFError:  # The archive that holds it was cut short.
                raise changed(self.label) from None
