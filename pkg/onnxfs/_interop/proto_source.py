"""An `onnx.ModelProto` as a source, without ever serializing it whole."""

from __future__ import annotations

from bisect import bisect_right
from itertools import accumulate
from typing import Any, cast

from onnxfs._base.messages import changed
from onnxfs._base.meter import Meter
from onnxfs._base.ranges import Piece
from onnxfs._format.chunks import Extract, size_of
from onnxfs._interop.proto_chunks import encode
from onnxfs._io.source import Source


class ProtoSource(Source):
    """The bytes that `SerializeToString` would give, if it had no 2 GiB limit.

    It holds one tensor's copy at a time, and leaves the proto unchanged.
    """

    read_ahead = 1
    is_in_memory = True

    def __init__(self, proto: Any, meter: Meter) -> None:
        self._chunks = encode(proto)
        self._starts = [0, *accumulate(map(size_of, self._chunks))]
        self._latest: tuple[Extract, bytes] | None = None
        super().__init__("<ModelProto>", self._starts[-1], meter)

    async def read(self, pieces: list[Piece]) -> None:
        for offset, target in pieces:
            filled = 0
            while filled < len(target):
                index = bisect_right(self._starts, offset + filled) - 1
                start = offset + filled - self._starts[index]
                size = min(size_of(self._chunks[index]) - start, len(target) - filled)
                target[filled : filled + size] = memoryview(self._bytes(index))[start:][:size]
                filled += size
            self._account(offset, filled)

    def _bytes(self, index: int) -> bytes:
        chunk = self._chunks[index]
        if not isinstance(chunk, Extract):
            return cast("bytes", chunk)
        latest = self._latest
        if not latest or latest[0] is not chunk:
            self._latest = latest = None  # Free one copy before making the next.
            self._latest = latest = chunk, chunk.file.raw_data
        if len(latest[1]) != chunk.length:
            raise changed(self.label)
        return latest[1]
