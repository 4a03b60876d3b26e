"""How values flow through one graph: what defines each, and which nodes read it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from heapq import nlargest
from itertools import takewhile
from operator import eq
from typing import Any

from onnxfs._base.cancellation import checkpoint
from onnxfs._base.limits import MAX_DEPTH, MAX_MESSAGES
from onnxfs._base.locks import cached_property
from onnxfs._base.messages import no_such
from onnxfs._format.catalog import Catalog
from onnxfs._format.nodes import Node, decode_node
from onnxfs._format.schema import AttributeTag, GraphTag, SparseTag
from onnxfs._format.signature import name_of
from onnxfs._format.wire import SPAN, VALUE, Field, too_deep

_SUBGRAPHS = {AttributeTag.GRAPH: SPAN, AttributeTag.GRAPHS: SPAN}
_MESSAGES_PER_LEVEL = 3
"""A graph, a node and an attribute."""

_CANDIDATES = 200


class Graph:
    """The main graph, or the subgraph that some occurrences of a field merge into."""

    def __init__(
        self, catalog: Catalog, occurrences: Sequence[Field] | None = None, depth: int = 0
    ) -> None:
        if depth * _MESSAGES_PER_LEVEL > MAX_DEPTH:
            raise too_deep()
        checkpoint()
        self.catalog = catalog
        self._occurrences = occurrences
        self._depth = depth
        self.node_fields = self.fields(GraphTag.NODE, SPAN)
        self._nodes: list[tuple[Any, ...] | None] = [None] * len(self.node_fields)
        """As plain tuples, which the cycle collector stops walking."""

    def fields(self, tag: int, mode: int) -> list[Field]:
        if self._occurrences is None:
            return self.catalog.outline.graph_fields(tag, mode, MAX_MESSAGES)
        return self.catalog.outline.merged(self._occurrences, {tag: mode}, MAX_MESSAGES)

    def named(self, tag: int) -> list[tuple[str, Field]]:
        """Inputs, outputs, `value_info` or annotations, each with the name of its value."""
        return [(name_of(field[4]), field) for field in self.fields(tag, VALUE)]

    def node(self, index: int) -> Node:
        if known := self._nodes[index]:
            return Node._make(known)
        node = decode_node(self.catalog.outline, self.node_fields[index])
        self._nodes[index] = tuple(node)
        return node

    def nodes(self) -> Iterator[Node]:
        return map(self.node, range(len(self._nodes)))

    def subgraph(self, occurrences: Sequence[Field]) -> Graph:
        return Graph(self.catalog, occurrences, self._depth + 1)

    def subgraphs(self, attributes: Iterable[Field]) -> Iterator[Graph]:
        """The graphs that these attributes hold."""
        for attribute in attributes:
            if fields := self.catalog.outline.merged((attribute,), _SUBGRAPHS):
                if single := [field for field in fields if field[0] == AttributeTag.GRAPH]:
                    yield self.subgraph(single)
                yield from (self.subgraph([f]) for f in fields if f[0] == AttributeTag.GRAPHS)

    def reads(self, node: Node) -> list[str]:
        """A node's inputs, and the values that its subgraphs take from outside themselves."""
        names = [name for name in node.inputs if name]
        if node.attributes:
            for graph in self.subgraphs(node.attributes):
                names += graph.captured()
        return names

    def captured(self) -> list[str]:
        """The values that it uses and does not define."""
        used = [name for node in self.nodes() for name in self.reads(node)]
        used += [name for name, _ in self.named(GraphTag.OUTPUT)]
        return [name for name in dict.fromkeys(used) if not self.defines(name)]

    def defines(self, name: str) -> bool:
        return name in self.producers or name in self._given

    def check(self, name: str) -> None:
        """Raise `KeyError` unless the graph defines or uses a value of this name."""
        if not (self.defines(name) or name in self.consumers):
            raise unknown("value", name, [*self._given, *self.producers])

    @cached_property
    def inputs(self) -> list[tuple[str, Field]]:
        return self.named(GraphTag.INPUT)

    @cached_property
    def initializers(self) -> list[tuple[str, Field]]:
        """Dense and sparse."""
        catalog = self.catalog
        found = [(catalog.record([f]).name, f) for f in self.fields(GraphTag.INITIALIZER, SPAN)]
        for field in self.fields(GraphTag.SPARSE_INITIALIZER, SPAN):
            values = catalog.outline.merged((field,), {SparseTag.VALUES: SPAN})
            found.append((catalog.record(values).name if values else "", field))
        return found

    @cached_property
    def producers(self) -> dict[str, int]:
        """For each value that a node computes, the index of that node."""
        return {name: at for at, node in enumerate(self.nodes()) for name in node.outputs if name}

    @cached_property
    def consumers(self) -> dict[str, list[int]]:
        """For each value that is read, the indices of the nodes that read it."""
        readers: dict[str, list[int]] = {}
        for index, node in enumerate(self.nodes()):
            for name in dict.fromkeys(self.reads(node)):
                readers.setdefault(name, []).append(index)
        return readers

    @cached_property
    def _given(self) -> dict[str, Field]:
        return dict([*self.inputs, *self.initializers])


def unknown(kind: str, name: object, names: Iterable[str]) -> KeyError:
    """`no_such`, among more names than it would compare: those that begin and end most alike."""
    wrong = str(name)
    backwards = wrong[::-1]

    def likeness(other: str) -> int:
        return _shared_start(wrong, other) + _shared_start(backwards, other[::-1])

    return no_such(kind, name, nlargest(_CANDIDATES, names, key=likeness))


def _shared_start(one: str, other: str) -> int:
    return sum(takewhile(bool, map(eq, one, other)))
