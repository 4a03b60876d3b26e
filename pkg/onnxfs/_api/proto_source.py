"""An `onnx.ModelProto` as a source, without ever serializing it whole."""

from __future__ import annotations

from bisect import bisect_right
from itertools import accumulate
from typing import Any

from onnxfs._format.proto_chunks import RawData, encode, length_of
from onnxfs._storage.meter import Meter
from onnxfs._storage.source import Source
from onnxfs._vocabulary.errors import changed
from onnxfs._vocabulary.ranges import Piece
from onnxfs._vocabulary.steps import Plan, ready


class ProtoSource(Source):
    """The bytes that `SerializeToString` would give, if it had no 2 GiB limit.

    It holds one tensor's copy at a time, and leaves the proto unchanged.
    """

    read_ahead = 1

    def __init__(self, proto: Any, meter: Meter) -> None:
        self._chunks = encode(proto)
        self._starts = [0, *accumulate(map(length_of, self._chunks))]
        self._latest: tuple[RawData, bytes] | None = None
        super().__init__("<ModelProto>", self._starts[-1], meter)

    def read(self, pieces: list[Piece]) -> Plan[None]:
        for offset, target in pieces:
            filled = 0
            while filled < len(target):
                index = bisect_right(self._starts, offset + filled) - 1
                start = offset + filled - self._starts[index]
                size = min(length_of(self._chunks[index]) - start, len(target) - filled)
                target[filled : filled + size] = memoryview(self._bytes(index))[start:][:size]
                filled += size
            self._account(offset, filled)
        return ready(None)

    def _bytes(self, index: int) -> bytes:
        chunk = self._chunks[index]
        if isinstance(chunk, bytes):
            return chunk
        latest = self._latest
        if not latest or latest[0] is not chunk:
            self._latest = latest = None  # Free one copy before making the next.
            self._latest = latest = chunk, chunk.tensor.raw_data
        if len(latest[1]) != chunk.length:
            raise changed(self.label)
        return latest[1]
