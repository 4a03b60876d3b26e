"""An `onnx.ModelProto` as a source, without ever serializing it whole."""

from __future__ import annotations

from bisect import bisect_right
from itertools import accumulate
from typing import Any, NamedTuple

from google.protobuf.unknown_fields import UnknownFieldSet

from onnxfs._format.schema import LINKS, TensorTag
from onnxfs._format.wire import (
    FIXED32,
    GROUP_END,
    GROUP_START,
    LENGTH,
    SHORT,
    VARINT,
    encode_field,
    encode_header,
    encode_varint,
    tag_of,
    too_deep,
)
from onnxfs._storage.meter import Meter
from onnxfs._storage.source import Source
from onnxfs._vocabulary.errors import changed
from onnxfs._vocabulary.limits import MAX_DEPTH
from onnxfs._vocabulary.ranges import Piece
from onnxfs._vocabulary.steps import Plan, ready


class _RawData(NamedTuple):
    """A tensor's `raw_data`, left in the tensor. Protobuf copies it out on each access."""

    tensor: Any
    length: int


_Chunk = bytes | _RawData


class ProtoSource(Source):
    """The bytes that `SerializeToString` would give, if it had no 2 GiB limit.

    It holds one tensor's copy at a time, and leaves the proto unchanged.
    """

    read_ahead = 1

    def __init__(self, proto: Any, meter: Meter) -> None:
        self._chunks = _encode(proto, "Model", 0)
        self._starts = [0, *accumulate(map(_length, self._chunks))]
        self._latest: tuple[_RawData, bytes] | None = None
        super().__init__("<ModelProto>", self._starts[-1], meter)

    def read(self, pieces: list[Piece]) -> Plan[None]:
        for offset, target in pieces:
            filled = 0
            while filled < len(target):
                index = bisect_right(self._starts, offset + filled) - 1
                start = offset + filled - self._starts[index]
                size = min(_length(self._chunks[index]) - start, len(target) - filled)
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


def _length(chunk: _Chunk) -> int:
    return len(chunk) if isinstance(chunk, bytes) else chunk.length


def _encode(message: Any, kind: str, depth: int) -> list[_Chunk]:
    if depth > MAX_DEPTH:
        raise too_deep()
    if not _may_hold_tensors(message, kind):
        return [message.SerializeToString()]
    chunks: list[_Chunk] = []
    for field, value in message.ListFields():
        tag = tag_of(field.number)
        if link := LINKS[kind].get(tag):
            for child in value if link.repeated else [value]:
                body = _encode(child, link.kind, depth + 1)
                chunks += [encode_header(tag, sum(map(_length, body))), *body]
        elif kind == "Tensor" and tag == TensorTag.RAW_DATA and len(value) > SHORT:
            chunks += [encode_header(tag, len(value)), _RawData(message, len(value))]
        else:
            chunks.append(_encode_alone(message, field, value))
    return [*chunks, _encode_unknown(UnknownFieldSet(message))]


def _may_hold_tensors(message: Any, kind: str) -> bool:
    if kind == "Node":
        return any(_may_hold_tensors(attribute, "Attribute") for attribute in message.attribute)
    if kind == "Attribute":
        return any(tag_of(field.number) in LINKS[kind] for field, _ in message.ListFields())
    return True


def _encode_alone(message: Any, field: Any, value: Any) -> bytes:
    # Protobuf hands back bytes for a string that is not UTF-8, and refuses to take them again.
    if isinstance(value, bytes):
        return encode_field(tag_of(field.number), value)
    encoded: bytes = type(message)(**{field.name: value}).SerializeToString()
    return encoded


def _encode_unknown(fields: Any) -> bytes:
    parts = []
    for field in fields:
        tag = tag_of(field.field_number, field.wire_type)
        if field.wire_type == VARINT:
            parts.append(encode_header(tag, field.data))
        elif field.wire_type == LENGTH:
            parts.append(encode_field(tag, field.data))
        elif field.wire_type == GROUP_START:
            end = encode_varint(tag_of(field.field_number, GROUP_END))
            parts += encode_varint(tag), _encode_unknown(field.data), end
        else:
            width = 4 if field.wire_type == FIXED32 else 8
            parts += encode_varint(tag), field.data.to_bytes(width, "little")
    return b"".join(parts)
