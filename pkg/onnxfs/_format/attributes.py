"""The values of a node's attributes, and of Constants that hold no tensor."""

from __future__ import annotations

from struct import unpack
from typing import Any, NamedTuple

from onnxfs._base.limits import MAX_FIELDS
from onnxfs._base.memory import Array
from onnxfs._format.catalog import Catalog
from onnxfs._format.outline import Outline
from onnxfs._format.schema import AttributeTag as Tag
from onnxfs._format.signature import spell_type
from onnxfs._format.wire import SPAN, VALUE, Field, malformed, read_varint, signed

_KINDS: dict[int, tuple[str, bool, tuple[int, ...]]] = {
    1: ("float", False, (Tag.FLOAT,)),
    2: ("int", False, (Tag.INTEGER,)),
    3: ("string", False, (Tag.STRING,)),
    4: ("tensor", False, (Tag.TENSOR,)),
    5: ("graph", False, (Tag.GRAPH,)),
    6: ("float", True, (Tag.FLOATS, Tag.PACKED_FLOATS)),
    7: ("int", True, (Tag.INTEGERS, Tag.PACKED_INTEGERS)),
    8: ("string", True, (Tag.STRINGS,)),
    9: ("tensor", True, (Tag.TENSORS,)),
    10: ("graph", True, (Tag.GRAPHS,)),
    11: ("sparse", False, (Tag.SPARSE_TENSOR,)),
    12: ("sparse", True, (Tag.SPARSE_TENSORS,)),
    13: ("type", False, (Tag.TYPE_PROTO,)),
    14: ("type", True, (Tag.TYPE_PROTOS,)),
}
"""For each `AttributeType`: what its items are, whether it is a list, and the tags of its field."""

_KIND_OF_TAG = {tag: code for code, (_, _, tags) in _KINDS.items() for tag in tags}
_LEFT_IN_PLACE = ("string", "tensor", "graph", "sparse")
_WANTED = {Tag.KIND: VALUE} | {
    tag: SPAN if _KINDS[code][0] in _LEFT_IN_PLACE else VALUE for tag, code in _KIND_OF_TAG.items()
}
_DEFAULTS = {"float": 0.0, "int": 0, "string": ""}
_LITERAL_TYPES = {"float": "<f4", "int": "<i8", "string": "O"}


class Attribute(NamedTuple):
    """An attribute's value, as a list whether or not it is one."""

    kind: str
    is_list: bool
    items: list[Any]
    """Numbers, text and types. A message is its occurrences, and an unread string its span."""


def decode_attribute(outline: Outline, field: Field) -> Attribute:
    fields = outline.merged((field,), _WANTED, MAX_FIELDS)
    # The oldest models do not state the kind.
    codes = [_KIND_OF_TAG[found[0]] for found in fields[:1] if found[0] != Tag.KIND]
    codes += [found[4] for found in fields if found[0] == Tag.KIND and found[4] in _KINDS]
    if not codes:
        return Attribute("undefined", False, [None])
    kind, is_list, tags = _KINDS[codes[-1]]
    own = [found for found in fields if found[0] in tags]
    items: list[Any]
    if kind == "float":
        items = _floats(b"".join(found[4] for found in own))
    elif kind == "int":
        items = integers(own)
    elif kind == "string":
        items = [_string(outline, found) for found in own]
    else:
        items = [[found] for found in own] if is_list or not own else [own]
        if kind == "type":
            items = [spell_type(b"".join(found[4] for found in item)) for item in items]
    return Attribute(kind, is_list, items if is_list else items[-1:] or [_DEFAULTS.get(kind)])


def literal_constants(catalog: Catalog) -> dict[str, Array]:
    """The main graph's Constants that are given as numbers or strings, by their outputs."""
    arrays = {}
    for name, field in catalog.constant_attributes.items():
        if name in catalog.constants:
            continue
        kind, is_list, items = decode_attribute(catalog.outline, field)
        if kind in _LITERAL_TYPES and all(isinstance(item, float | int | str) for item in items):
            import numpy as np

            arrays[name] = np.array(items if is_list else items[0], _LITERAL_TYPES[kind])
    return arrays


def integers(fields: list[Field]) -> list[int]:
    """The values of a repeated `int64` field, packed or not."""
    numbers = []
    for *_, value in fields:
        if isinstance(value, int):
            numbers.append(value)
            continue
        if value and value[-1] > 0x7F:
            raise malformed("a number does not end")
        position = 0
        while position < len(value):
            number, position = read_varint(value, position)
            numbers.append(number)
    return [signed(number, 64) for number in numbers]


def _floats(data: bytes) -> list[float]:
    if len(data) % 4:
        raise malformed("a packed field ends within a value")
    return list(unpack(f"<{len(data) // 4}f", data))


def _string(outline: Outline, field: Field) -> str | bytes | tuple[int, int]:
    if (data := outline.held(field[2], field[3])) is None:
        return field[2], field[3]
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data
