"""Finds the values of a graph that nothing but a Gather reads, by ids that the caller feeds.

It needs only the nodes, which come before the initializers in a file. So one pass over the file
knows in time which payloads it can leave out.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from onnxfs._base.limits import MAX_MESSAGES
from onnxfs._format.nodes import attribute_name, decode_node
from onnxfs._format.outline import Outline
from onnxfs._format.schema import AttributeTag, GraphTag
from onnxfs._format.wire import SPAN, VALUE, Field, signed

_INTEGER = {AttributeTag.INTEGER: VALUE}

_GATHERS = ("Gather", "com.microsoft.GatherBlockQuantized")
_ROW_BY_ROW = ("Cast", "DequantizeLinear", "com.microsoft.DequantizeLinear")
"""May stand between a table and its Gather."""
_REARRANGING = ("Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze")
"""May stand between an input and a Gather's ids, since each id stays what it was."""


class Node(NamedTuple):
    field: Field
    operator: str
    """With its domain, unless that is ONNX's own."""
    inputs: Sequence[str]
    outputs: Sequence[str]
    attributes: Sequence[Field]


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


class LookupGraph:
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
        for field in node.attributes:
            if attribute_name(self._outline, field) == attribute:
                values = self._outline.merged([field], _INTEGER)
                return signed(values[-1][4], 64) if values else 0
        return default

    def bytes_of(self, field: Field) -> bytes:
        """The value of a field, without any part that is too long to be held."""
        return b"".join(p for p in self._outline.parts(*field[2:4]) if isinstance(p, bytes))

    def _add(self, field: Field) -> None:
        op_type, domain, _, _, inputs, outputs, attributes = decode_node(self._outline, field)
        operator = op_type if domain in ("", "ai.onnx") else f"{domain}.{op_type}"
        node = Node(field, operator, inputs, outputs, attributes)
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
