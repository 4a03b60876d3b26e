"""The wire bytes of one of onnx's messages, with long `raw_data` left where it is."""

from __future__ import annotations

from typing import Any

from google.protobuf.unknown_fields import UnknownFieldSet

from onnxfs._base.limits import MAX_DEPTH
from onnxfs._format.chunks import Chunk, Extract, size_of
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


def encode(message: Any, kind: str = "Model", depth: int = 0) -> list[Chunk]:
    """Bytes, and for each long `raw_data` an `Extract` whose file is the tensor that holds it."""
    if depth > MAX_DEPTH:
        raise too_deep()
    if not _may_hold_tensors(message, kind):
        return [message.SerializeToString()]
    chunks: list[Chunk] = []
    for field, value in message.ListFields():
        tag = tag_of(field.number)
        if link := LINKS[kind].get(tag):
            for child in value if link.repeated else [value]:
                body = encode(child, link.kind, depth + 1)
                chunks += [encode_header(tag, sum(map(size_of, body))), *body]
        elif kind == "Tensor" and tag == TensorTag.RAW_DATA and len(value) > SHORT:
            chunks += [encode_header(tag, len(value)), Extract(message, 0, len(value))]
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
    if isinstance(value, bytes) or field.type == field.TYPE_STRING:
        items = [value] if isinstance(value, bytes | str) else value
        strings = (item.encode() if isinstance(item, str) else item for item in items)
        return b"".join(encode_field(tag_of(field.number), string) for string in strings)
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
