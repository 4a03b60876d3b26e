"""An `onnx.ModelProto` as a source, without ever serializing it whole."""

from __future__ import annotations

from itertools import accumulate
from typing import Any, cast

from onnxfs._base.messages import changed
from onnxfs._base.meter import Meter
from onnxfs._base.ranges import Piece, across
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
        self._bounds = [0, *accumulate(map(size_of, self._chunks))]
        self._latest: tuple[Extract, bytes] | None = None
        super().__init__("<ModelProto>", self._bounds[-1], meter)

    async def read(self, pieces: list[Piece]) -> None:
        for offset, target in pieces:
            for index, wanted, into in across(self._bounds, offset, target):
                into[:] = memoryview(self._bytes(index))[wanted]
            self._account(offset, len(target))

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
