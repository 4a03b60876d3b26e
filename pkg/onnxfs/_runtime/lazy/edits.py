"""Rewrites each look-up so that its table is an input, which holds only the rows that a run needs.

    before   Gather(table, Reshape(Cast(ids)))
    after    Gather(rows, Reshape(positions))

`positions` has the shape of `ids`, and says where in `rows` each id's row is. The nodes that
rearrange the ids are repeated for it, because other nodes may still use the originals.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from onnxfs._base import dtypes
from onnxfs._base.dtypes import DataType
from onnxfs._base.limits import MAX_TENSORS
from onnxfs._format.catalog import Catalog
from onnxfs._format.chunks import Chunk
from onnxfs._format.records import parse_tensor
from onnxfs._format.rewrite import GraphEdits
from onnxfs._format.schema import GraphTag, NodeTag
from onnxfs._format.signature import ValueInfo, name_of
from onnxfs._format.wire import SPAN, VALUE, Field, encode_field
from onnxfs._runtime.lazy.lookups import LookupGraph, Node
from onnxfs._runtime.lazy.tables import Table
from onnxfs._runtime.trivial_model import value_field


class Rewritten(NamedTuple):
    edits: GraphEdits
    inputs: list[ValueInfo]


def rows_name(name: str) -> str:
    return f"onnxfs.rows:{name}"


def positions_name(table: Table, gather: int) -> str:
    return f"onnxfs.positions:{gather}:{table.lookup.table}"


def rewrite_lookups(catalog: Catalog, graph: LookupGraph, tables: list[Table]) -> Rewritten:
    replaced: dict[Field, list[Chunk]] = {}
    inputs: list[ValueInfo] = []
    for table in tables:
        conversion = table.lookup.conversion
        # New names, since the graph may declare the old ones to have all their rows.
        old = [*(part.name for part in table.parts), *(conversion.outputs if conversion else ())]
        renamed = {name: rows_name(name) for name in old}
        count = rows_name(table.lookup.table)
        inputs += [_tensor(renamed[p.name], p.type, (count, *p.shape[1:])) for p in table.parts]
        if conversion:
            replaced[conversion.field] = [_encode_node(graph, conversion, renamed)]
        for number, (gather, value, _) in enumerate(table.ids):
            name = positions_name(table, number)
            inputs.append(_tensor(name, dtypes.BY_NAME["int64"], value.shape))
            nodes: list[Chunk] = []
            for step in (node for node in gather.steps if node.operator != "Cast"):
                names = {step.inputs[0]: name, step.outputs[0]: (name := f"onnxfs.step:{name}")}
                nodes.append(_encode_node(graph, step, names, only_first_input=True))
            nodes.append(_encode_node(graph, gather.node, renamed | {gather.node.inputs[1]: name}))
            replaced[gather.node.field] = nodes
    dropped = _declarations(catalog, {part.name for table in tables for part in table.parts})
    added = [value_field(GraphTag.INPUT, each.name, each.dtype, each.shape) for each in inputs]
    return Rewritten(GraphEdits(replaced | dict.fromkeys(dropped, ()), added), inputs)


def _declarations(catalog: Catalog, names: set[str]) -> Iterable[Field]:
    """The initializers with these names, and the inputs that older models list for them."""
    outline = catalog.outline
    for field in outline.graph_fields(GraphTag.INITIALIZER, SPAN, MAX_TENSORS):
        if parse_tensor(outline, [field]).name in names:
            yield field
    for field in outline.graph_fields(GraphTag.INPUT, VALUE):
        if name_of(field[4]) in names:
            yield field


def _tensor(name: str, type_: DataType, shape: tuple[int | str | None, ...] | None) -> ValueInfo:
    return ValueInfo(name, type_.name, shape, f"tensor({type_.onnx_name})")


def _encode_node(
    graph: LookupGraph, node: Node, names: Mapping[str, str], *, only_first_input: bool = False
) -> bytes:
    inputs = [names.get(name, name) for name in node.inputs]
    if only_first_input:
        inputs[1:] = node.inputs[1:]
    domain, _, op_type = node.operator.rpartition(".")
    texts = [
        *((NodeTag.INPUT, name) for name in inputs),
        *((NodeTag.OUTPUT, names.get(name, name)) for name in node.outputs),
        (NodeTag.OP_TYPE, op_type),
        (NodeTag.DOMAIN, domain),
    ]
    fields = [encode_field(tag, value.encode()) for tag, value in texts]
    fields += [encode_field(NodeTag.ATTRIBUTE, graph.bytes_of(field)) for field in node.attributes]
    return encode_field(GraphTag.NODE, b"".join(fields))
