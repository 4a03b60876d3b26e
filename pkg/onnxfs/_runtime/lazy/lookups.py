"""Finds the values of a graph that nothing but a Gather reads, by ids that the caller feeds.

It needs only the nodes, which come before the initializers in a file. So one pass over the file
knows in time which payloads it can leave out.
"""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from onnxfs._base.limits import MAX_MESSAGES
from onnxfs._format.outline import Outline
from onnxfs._format.schema import GraphTag, NodeTag
from onnxfs._format.wire import SPAN, VALUE, VARINT, Field, fields_of, signed, tag_of, text

ATTRIBUTE = tag_of(5)
_ATTRIBUTE_NAME, _ATTRIBUTE_INTEGER = tag_of(1), tag_of(3, VARINT)
_NODE = dict.fromkeys((NodeTag.INPUT, NodeTag.OUTPUT, NodeTag.OP_TYPE, NodeTag.DOMAIN), VALUE)

_GATHERS = ("Gather", "com.microsoft.GatherBlockQuantized")
_ROW_BY_ROW = ("Cast", "DequantizeLinear", "com.microsoft.DequantizeLinear")
"""May stand between a table and its Gather."""
_REARRANGING = ("Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze")
"""May stand between an input and a Gather's ids, since each id stays what it was."""


class Node(NamedTuple):
    field: Field
    operator: str
    """With its domain, unless that is ONNX's own."""
    inputs: list[str]
    outputs: list[str]
    attributes: list[Field]


class Gather(NamedTuple):
    node: Node
    ids: str
    """The value that no node makes, and that its ids come from."""
    steps: list[Node]
    """The nodes that lead from there to its ids, in order."""


class Lookup(NamedTuple):
    """A table, and all that reads it."""

    table: str
    conversion: Node | None
    """The Cast or DequantizeLinear that it goes through first."""
    gathers: list[Gather]


class Graph:
    """The main graph's nodes, and which of them use each value."""

    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._producers: dict[str, Node] = {}
        self._readers: dict[str, list[Node]] = defaultdict(list)
        self._nodes: list[Node] = []
        spans = outline.graph_spans.get(GraphTag.NODE, ())
        if any(outline.mentions(b"Gather", *span) for span in spans):
            for field in outline.graph_fields(GraphTag.NODE, SPAN, MAX_MESSAGES):
                self._add(field)

    def lookups(self) -> list[Lookup]:
        gathered = (n.inputs[0] for n in self._nodes if n.operator in _GATHERS and n.inputs)
        return list(filter(None, map(self._lookup, dict.fromkeys(gathered))))

    def is_read_only_by(self, name: str, nodes: list[Node]) -> bool:
        """Whether each of `nodes` takes this value once, and nothing else could."""
        if sorted(self._readers[name]) != sorted(nodes):
            return False
        # A subgraph may use any value around it. Its name would be among the node's attributes.
        word = name.encode("utf-8", "backslashreplace")
        return "\\" not in name and not any(
            self._outline.mentions(word, start, stop)
            for node in self._nodes
            if node.operator in ("If", "Loop", "Scan", "SequenceMap") or "." in node.operator
            for _, _, start, stop, _ in node.attributes
        )

    def integer(self, node: Node, attribute: str, default: int) -> int:
        wanted = {_ATTRIBUTE_NAME: VALUE, _ATTRIBUTE_INTEGER: VALUE}
        for field in node.attributes:
            values = {found[0]: found[4] for found in fields_of(self.bytes_of(field), wanted)}
            if values.get(_ATTRIBUTE_NAME) == attribute.encode():
                return signed(values.get(_ATTRIBUTE_INTEGER, 0), 64)
        return default

    def bytes_of(self, field: Field) -> bytes:
        """The value of a field, without any part that is too long to be held."""
        return b"".join(p for p in self._outline.parts(*field[2:4]) if isinstance(p, bytes))

    def _add(self, field: Field) -> None:
        values = defaultdict(list)
        attributes = []
        for found in self._outline.merged([field], _NODE | {ATTRIBUTE: SPAN}, MAX_MESSAGES):
            if found[0] == ATTRIBUTE:
                attributes.append(found)
            else:
                values[found[0]].append(text(found[4]))
        domain = [name for name in values[NodeTag.DOMAIN][-1:] if name not in ("", "ai.onnx")]
        operator = ".".join([*domain, *values[NodeTag.OP_TYPE][-1:]])
        node = Node(field, operator, values[NodeTag.INPUT], values[NodeTag.OUTPUT], attributes)
        self._nodes.append(node)
        self._producers |= dict.fromkeys(node.outputs, node)
        for name in node.inputs:
            self._readers[name].append(node)

    def _lookup(self, data: str) -> Lookup | None:
        readers = self._readers[data]
        if not all(node.operator in _GATHERS and node.inputs[1:] for node in readers):
            return None
        if any(data in node.inputs[1:] for node in readers):
            return None
        gathers = list(filter(None, map(self._trace_ids, readers)))
        if len(gathers) < len(readers) or not self.is_read_only_by(data, readers):
            return None
        if (conversion := self._producers.get(data)) is None:
            return Lookup(data, None, gathers)
        if conversion.operator not in _ROW_BY_ROW or not conversion.inputs:
            return None
        table = conversion.inputs[0]
        is_table = table not in self._producers and self.is_read_only_by(table, [conversion])
        return Lookup(table, conversion, gathers) if is_table else None

    def _trace_ids(self, gather: Node) -> Gather | None:
        ids, steps = gather.inputs[1], list[Node]()
        while node := self._producers.get(ids):
            if node.operator not in _REARRANGING or not node.inputs or node in steps:
                return None
            ids, steps = node.inputs[0], [node, *steps]
        return Gather(gather, ids, steps)
