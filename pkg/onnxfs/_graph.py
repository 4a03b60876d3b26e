"""The nodes of an opened model. They are read-only, and nothing here does I/O."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import MappingProxyType
from typing import Any, NamedTuple, overload

from onnxfs._base import dtypes
from onnxfs._base.locks import cached_property
from onnxfs._base.memory import Array
from onnxfs._base.messages import invalid_model, quote
from onnxfs._base.meter import Meter
from onnxfs._format import graph as wire_graph
from onnxfs._format.attributes import decode_attribute, integers, literal_constants
from onnxfs._format.catalog import Catalog
from onnxfs._format.nodes import attribute_name
from onnxfs._format.records import Record
from onnxfs._format.schema import GraphTag, SparseTag, TensorTag
from onnxfs._format.signature import ValueInfo, value_info
from onnxfs._format.wire import SPAN, VALUE, Field, encode_field
from onnxfs._io.memory import MemorySource
from onnxfs._io.place import Place
from onnxfs._read.files import Files
from onnxfs._tensor import Tensor, Tensors
from onnxfs.errors import Error


class Node:
    """One call of an operator or function. An input or output that is left out is `""`."""

    __slots__ = ("_index", "_node", "_nodes")

    def __init__(self, nodes: Nodes, index: int) -> None:
        self._nodes = nodes
        self._index = index
        try:
            self._node = nodes._graph.node(index)
        except Error as error:  # Not `_decoding`, which costs as much as the node.
            raise invalid_model(nodes._files.model.label, error) from None

    @property
    def index(self) -> int:
        """Its position among the nodes of its graph."""
        return self._index

    @property
    def op_type(self) -> str:
        return self._node.op_type

    @property
    def domain(self) -> str:
        return self._node.domain

    @property
    def name(self) -> str:
        return self._node.name

    @property
    def inputs(self) -> tuple[str, ...]:
        return self._node.inputs

    @property
    def outputs(self) -> tuple[str, ...]:
        return self._node.outputs

    @property
    def attributes(self) -> Mapping[str, Any]:
        """Each a number, a string, an unread `Tensor`, a `Subgraph`, or a list of those.

        A string that is not UTF-8 is `bytes`. A single one of 1 kB or more may not have been read
        with the structure, and is then a `Tensor` of its bytes.
        """
        graph, files = self._nodes._graph, self._nodes._files
        outline = graph.catalog.outline
        values = {}
        with _decoding(files):
            for field in self._node.attributes:
                name = attribute_name(outline, field)
                kind, is_list, items = decode_attribute(outline, field)
                items = [_attribute_value(graph, files, name, kind, item) for item in items]
                values[name] = items if is_list else items[0]
        return MappingProxyType(values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self._place() == other._place()

    def __hash__(self) -> int:
        return hash(self._place())

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(quote, names)) for names in (self.inputs, self.outputs))
        return f"<onnxfs.Node {quote(self.name)}: {outputs} = {quote(self.op_type)}({inputs})>"

    def _place(self) -> tuple[Catalog, int]:
        graph = self._nodes._graph
        return graph.catalog, graph.node_fields[self._index][1]


class Nodes(Sequence[Node]):
    """The nodes of one graph, by position or by name."""

    def __init__(self, graph: wire_graph.Graph, files: Files) -> None:
        self._graph = graph
        self._files = files

    def producer(self, value: str) -> Node | None:
        """The node that computes a value. None for an input, an initializer or an outer value.

        Raises:
            KeyError: The graph has no such value.
        """
        with _decoding(self._files):
            self._graph.check(value)
        index = self._graph.producers.get(value)
        return None if index is None else Node(self, index)

    def consumers(self, value: str) -> list[Node]:
        """The nodes that read a value, as an input or from inside a subgraph.

        Raises:
            KeyError: The graph has no such value.
        """
        with _decoding(self._files):
            self._graph.check(value)
            indices = self._graph.consumers.get(value, ())
        return [Node(self, index) for index in indices]

    @overload
    def __getitem__(self, key: int | str) -> Node: ...
    @overload
    def __getitem__(self, key: slice) -> list[Node]: ...
    def __getitem__(self, key: int | str | slice) -> Node | list[Node]:
        if isinstance(key, str):
            if key not in self._by_name:
                raise wire_graph.unknown("node", key, self._by_name)
            return Node(self, self._by_name[key])
        try:
            picked = range(len(self))[key]
        except IndexError:
            raise IndexError(f"There is no node {key} among {len(self):,}.") from None
        return (
            [Node(self, at) for at in picked] if isinstance(picked, range) else Node(self, picked)
        )

    def __contains__(self, key: object) -> bool:
        return key in self._by_name if isinstance(key, str) else super().__contains__(key)

    def __iter__(self) -> Iterator[Node]:
        return (Node(self, index) for index in range(len(self)))

    def __len__(self) -> int:
        return len(self._graph.node_fields)

    def __repr__(self) -> str:
        return f"<onnxfs nodes: {len(self):,}>"

    @cached_property
    def _by_name(self) -> dict[str, int]:
        return {node.name: node.index for node in reversed(self) if node.name}


class Subgraph(NamedTuple):
    """A graph in an attribute, such as the body of a Loop."""

    nodes: Nodes
    inputs: list[ValueInfo]
    outputs: list[ValueInfo]
    initializers: Mapping[str, Tensor]


class SparseTensor(NamedTuple):
    """A sparse tensor in an attribute."""

    values: Tensor | None
    indices: Tensor | None
    shape: tuple[int, ...]


def main_nodes(catalog: Catalog, files: Files) -> Nodes:
    return Nodes(wire_graph.Graph(catalog), files)


def constants(catalog: Catalog, files: Files) -> Tensors:
    """The main graph's Constants in file order, however each gives its value."""
    tensors = {name: Tensor(record, files) for name, record in catalog.constants.items()}
    tensors |= _in_memory(literal_constants(catalog))
    return Tensors({name: tensors[name] for name in catalog.constant_attributes if name in tensors})


@contextmanager
def _decoding(files: Files) -> Iterator[None]:
    """Errors that leave this block name the model's file."""
    try:
        yield
    except Error as error:
        raise invalid_model(files.model.label, error) from None


def _attribute_value(graph: wire_graph.Graph, files: Files, name: str, kind: str, item: Any) -> Any:
    if isinstance(item, tuple):
        length = item[1] - item[0]
        record = Record(name, dtypes.BY_NAME["uint8"], (length,), length)
        record.offset = item[0]
        return Tensor(record, files)
    if not isinstance(item, list):
        return item
    if kind == "graph":
        return _subgraph(graph.subgraph(item), files)
    if kind == "sparse":
        return _sparse_tensor(graph.catalog, files, item)
    return Tensor(graph.catalog.record(item), files)


def _subgraph(graph: wire_graph.Graph, files: Files) -> Subgraph:
    inputs, outputs = (
        [value_info(field[4]) for field in graph.fields(tag, VALUE)]
        for tag in (GraphTag.INPUT, GraphTag.OUTPUT)
    )
    records = (graph.catalog.record([f]) for f in graph.fields(GraphTag.INITIALIZER, SPAN))
    initializers = Tensors.of({record.name: record for record in records}, files)
    return Subgraph(Nodes(graph, files), inputs, outputs, initializers)


def _sparse_tensor(catalog: Catalog, files: Files, occurrences: list[Field]) -> SparseTensor:
    def part(tag: int) -> Tensor | None:
        fields = catalog.outline.merged(occurrences, {tag: SPAN})
        return Tensor(catalog.record(fields), files) if fields else None

    dims = catalog.outline.merged(occurrences, {SparseTag.DIM: VALUE, SparseTag.PACKED_DIMS: VALUE})
    return SparseTensor(part(SparseTag.VALUES), part(SparseTag.INDICES), tuple(integers(dims)))


def _in_memory(arrays: Mapping[str, Array]) -> dict[str, Tensor]:
    """Tensors over a buffer, for values that the file does not store as a tensor's are."""
    buffer = bytearray()
    records = []
    for name, array in arrays.items():
        type_ = dtypes.STRING if array.dtype.hasobject else dtypes.BY_NAME[array.dtype.name]
        records.append(record := Record(name, type_, array.shape, array.size))
        record.offset = len(buffer)
        if type_ is dtypes.STRING:
            buffer += b"".join(encode_field(TensorTag.STRING_DATA, s.encode()) for s in array.flat)
            record.encoded = [(record.offset, len(buffer))]
            record.nbytes = record.stored_size
        else:
            buffer += array.tobytes()
    files = Files(Place.alone(MemorySource("<Constants>", buffer, Meter(None))), None, {})
    return {record.name: Tensor(record, files) for record in records}
