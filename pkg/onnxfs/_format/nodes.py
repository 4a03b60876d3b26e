"""What a `NodeProto` says about itself."""

from __future__ import annotations

from typing import NamedTuple

from onnxfs._base.limits import MAX_MESSAGES
from onnxfs._format.outline import Outline
from onnxfs._format.schema import AttributeTag, GraphTag, NodeTag
from onnxfs._format.wire import SPAN, VALUE, Field, text

_INPUT, _OUTPUT, _ATTRIBUTE = NodeTag.INPUT, NodeTag.OUTPUT, NodeTag.ATTRIBUTE
_LABELS = NodeTag.OP_TYPE, NodeTag.DOMAIN, NodeTag.NAME, NodeTag.OVERLOAD
_WANTED = {_ATTRIBUTE: SPAN, **dict.fromkeys((_INPUT, _OUTPUT, *_LABELS), VALUE)}
_NO_LABELS = dict.fromkeys(_LABELS, "")
_NAME = {AttributeTag.NAME: VALUE}
_CONSTANT_MARKS = b"\x08Constant", b"\x00Constant"
"""The operator after the last byte of its length, padded or not. Many names hold the bare word."""


class Node(NamedTuple):
    """One operator call. Its attributes are not yet decoded."""

    op_type: str
    domain: str
    name: str
    overload: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: tuple[Field, ...]
    """Not lists, which the cycle collector would walk again and again in a large graph."""


def decode_node(outline: Outline, field: Field) -> Node:
    labels = _NO_LABELS.copy()
    inputs, outputs, attributes = [], [], []
    for found in outline.merged((field,), _WANTED, MAX_MESSAGES):
        if (tag := found[0]) == _INPUT:
            inputs.append(text(found[4]))
        elif tag == _OUTPUT:
            outputs.append(text(found[4]))
        elif tag == _ATTRIBUTE:
            attributes.append(found)
        else:
            labels[tag] = text(found[4])
    op_type, domain, name, overload = labels.values()
    return Node(op_type, domain, name, overload, tuple(inputs), tuple(outputs), tuple(attributes))


def attribute_name(outline: Outline, attribute: Field) -> str:
    names = outline.merged((attribute,), _NAME)
    return text(names[-1][4]) if names else ""


def constant_attributes(outline: Outline) -> dict[str, Field]:
    """The attribute that holds the value of each Constant of the main graph, by its output."""

    def may_hold_one(start: int, stop: int) -> bool:
        return any(outline.mentions(mark, start, stop) for mark in _CONSTANT_MARKS)

    if not any(may_hold_one(*span) for span in outline.graph_spans.get(GraphTag.NODE, ())):
        return {}
    fields = outline.graph_fields(GraphTag.NODE, SPAN, MAX_MESSAGES)
    nodes = (decode_node(outline, f) for f in fields if may_hold_one(f[2], f[3]))
    return {
        node.outputs[0]: attribute
        for node in nodes
        if node.op_type == "Constant" and node.domain in ("", "ai.onnx") and any(node.outputs[:1])
        for attribute in node.attributes
        if attribute_name(outline, attribute).startswith("value")
    }
