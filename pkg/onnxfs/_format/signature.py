"""What a model says about itself: inputs, outputs, operator sets and metadata."""

from __future__ import annotations

from collections.abc import Sequence
from operator import index
from typing import Any, NamedTuple

from onnxfs._base import dtypes
from onnxfs._base.limits import MAX_DEPTH
from onnxfs._format.catalog import Catalog
from onnxfs._format.external import parse_entry
from onnxfs._format.outline import Outline
from onnxfs._format.schema import GraphTag, ModelTag
from onnxfs._format.wire import (
    VALUE,
    VARINT,
    encode_field,
    encode_header,
    fields_of,
    signed,
    tag_of,
    text,
    too_deep,
)

_FIRST, _SECOND = tag_of(1), tag_of(2)
_FIRST_NUMBER, _SECOND_NUMBER = tag_of(1, VARINT), tag_of(2, VARINT)
_TYPE_CASES = {
    tag_of(1): "tensor",
    tag_of(4): "seq",
    tag_of(5): "map",
    tag_of(7): "opaque",
    tag_of(8): "sparse_tensor",
    tag_of(9): "optional",
}


class ValueInfo(NamedTuple):
    """An input or output of a model."""

    name: str
    dtype: str | None
    """The element type's name, or None if this is not a tensor."""
    shape: tuple[int | str | None, ...] | None
    """Each dimension's size or symbol, or None where unknown. None when the rank is unknown."""
    type: str
    """The whole type as ONNX Runtime spells it, such as `tensor(float)`."""


def inputs(catalog: Catalog) -> list[ValueInfo]:
    """What a run must be fed: the main graph's inputs that no initializer supplies."""
    declared = _graph_values(catalog.outline, GraphTag.INPUT)
    return [value for value in declared if value.name not in catalog.initializers]


def outputs(catalog: Catalog) -> list[ValueInfo]:
    return _graph_values(catalog.outline, GraphTag.OUTPUT)


def _graph_values(outline: Outline, tag: int) -> list[ValueInfo]:
    return [value_info(field[4]) for field in outline.graph_fields(tag, VALUE)]


def opsets(outline: Outline) -> dict[str, int]:
    return {
        text(_last(_values(entry, _FIRST), b"")): signed(
            _last(_values(entry, _SECOND_NUMBER), 0), 64
        )
        for entry in _model_values(outline, ModelTag.OPSET_IMPORT)
    }


def metadata(outline: Outline) -> dict[str, str]:
    entries = map(parse_entry, _model_values(outline, ModelTag.METADATA_PROPS))
    return {text(key): text(value) for key, value in entries}


def ir_version(outline: Outline) -> int:
    return signed(_last(_model_values(outline, ModelTag.IR_VERSION), 0), 64)


def producer(outline: Outline) -> str:
    tags = ModelTag.PRODUCER_NAME, ModelTag.PRODUCER_VERSION
    return " ".join(text(_last(_model_values(outline, tag), b"")) for tag in tags).strip()


def _model_values(outline: Outline, tag: int) -> list[Any]:
    return [field[4] for field in outline.fields(0, outline.size, {tag: VALUE})]


def _values(message: bytes, tag: int) -> list[Any]:
    return [field[4] for field in fields_of(message, {tag: VALUE})]


def _last(found: list[Any], default: Any) -> Any:
    return found[-1] if found else default


def _merged(message: bytes, tag: int) -> bytes:
    """A singular message field. Concatenating occurrences merges them."""
    return b"".join(_values(message, tag))


def name_of(message: bytes) -> str:
    """The name in a `ValueInfoProto` or a `TensorAnnotation`."""
    return text(_last(_values(message, _FIRST), b""))


def spell_type(type_proto: bytes) -> str:
    """A `TypeProto` as in `ValueInfo.type`."""
    return _spell(*_type_case(type_proto))


def encode_tensor_type(type_: dtypes.DataType, shape: Sequence[int | str | None] | None) -> bytes:
    """The `type` field of a tensor's `ValueInfoProto`."""
    tensor = encode_header(_FIRST_NUMBER, type_.code)
    if shape is not None:
        dimensions = (encode_field(_FIRST, _encode_dimension(length)) for length in shape)
        tensor += encode_field(_SECOND, b"".join(dimensions))
    return encode_field(_SECOND, encode_field(_FIRST, tensor))


def _encode_dimension(length: int | str | None) -> bytes:
    if isinstance(length, str):
        return encode_field(_SECOND, length.encode())
    return b"" if length is None else encode_header(_FIRST_NUMBER, index(length))


def value_info(message: bytes) -> ValueInfo:
    """From a `ValueInfoProto`."""
    name = name_of(message)
    case, body = _type_case(_merged(message, _SECOND))
    if not case.endswith("tensor"):
        return ValueInfo(name, None, None, _spell(case, body))
    shape = None
    if shapes := _values(body, _SECOND):
        shape = tuple(_dimension(dim) for dim in _values(b"".join(shapes), _FIRST))
    return ValueInfo(name, _element(body).name, shape, _spell(case, body))


def _type_case(type_proto: bytes) -> tuple[str, bytes]:
    """Which member of `TypeProto`'s oneof is set, and its bytes. Setting one clears the others."""
    case, parts = "undefined", list[bytes]()
    for tag, _, _, _, value in fields_of(type_proto, dict.fromkeys(_TYPE_CASES, VALUE)):
        if _TYPE_CASES[tag] != case:
            case, parts = _TYPE_CASES[tag], []
        parts.append(value)
    return case, b"".join(parts)


def _element(body: bytes) -> dtypes.DataType:
    return dtypes.from_code(signed(_last(_values(body, _FIRST_NUMBER), 0), 32))


def _dimension(message: bytes) -> int | str | None:
    fields = fields_of(message, {_FIRST_NUMBER: VALUE, _SECOND: VALUE})
    if not fields:
        return None
    tag, _, _, _, value = fields[-1]
    return signed(value, 64) if tag == _FIRST_NUMBER else text(value)


def _spell(case: str, body: bytes) -> str:
    # A loop, so that each level's bytes are let go before the next level is copied out.
    opened: list[str] = []
    while case in ("map", "seq", "optional"):
        if 2 * len(opened) > MAX_DEPTH:
            raise too_deep()
        opened.append(f"map({_element(body).onnx_name}," if case == "map" else f"{case}(")
        case, body = _type_case(_merged(body, _SECOND if case == "map" else _FIRST))
    innermost = f"{case}({_element(body).onnx_name})" if case.endswith("tensor") else case
    return "".join(opened) + innermost + ")" * len(opened)
