"""Decides which look-ups can be served row by row, from the shapes and types of their tensors."""

from __future__ import annotations

from typing import NamedTuple

from onnxfs._base import dtypes
from onnxfs._base.dtypes import DataType
from onnxfs._base.limits import MIB
from onnxfs._format import signature
from onnxfs._format.catalog import Catalog
from onnxfs._format.records import Record
from onnxfs._format.signature import ValueInfo
from onnxfs._runtime.lazy.lookups import Gather, Lookup, LookupGraph, Node
from onnxfs._runtime.metadata import overridable
from onnxfs.errors import Error

SMALLEST_TABLE = MIB
"""Below this, the whole table costs about as much as one more request."""

_NOT_FEEDABLE = (
    *("bool", "string", "complex", "int2", "uint2"),
    *("bfloat", "float8", "float6", "float4"),
)
"""Starts of the names of types that one of the runtimes does not take as an input."""


class Ids(NamedTuple):
    """How one Gather's ids follow from a feed."""

    gather: Gather
    input: ValueInfo
    casts: list[DataType]


class Table(NamedTuple):
    """A look-up whose rows can be fed to a run."""

    lookup: Lookup
    parts: list[Record]
    """The table, and any scales and zero points that have a row for each of its rows."""
    ids: list[Ids]


def find_tables(catalog: Catalog, graph: LookupGraph) -> list[Table]:
    inputs = {value.name: value for value in signature.inputs(catalog)}
    outputs = {value.name for value in signature.outputs(catalog)}
    repeated = {group[0].record.name for group in catalog.duplicates(bulky_only=True)}
    needed_whole = outputs | repeated | {value.name for value in overridable(catalog)}
    tables = []
    for lookup in graph.lookups():
        parts = _parts(catalog, graph, lookup)
        ids = [found for g in lookup.gathers if (found := _ids(graph, g, inputs.get(g.ids)))]
        names = {lookup.gathers[0].node.inputs[0], *(part.name for part in parts)}
        if parts and len(ids) == len(lookup.gathers) and names.isdisjoint(needed_whole):
            tables.append(Table(lookup, parts, ids))
    return tables


def table_records(catalog: Catalog) -> set[Record]:
    """The tensors that a lazy session leaves unread."""
    return {
        part for table in find_tables(catalog, LookupGraph(catalog.outline)) for part in table.parts
    }


def _parts(catalog: Catalog, graph: LookupGraph, lookup: Lookup) -> list[Record]:
    """Empty if the look-up needs its whole table."""
    table = catalog.initializers.get(lookup.table)
    if table is None or table.nbytes < SMALLEST_TABLE or len(table.shape) < 2:
        return []
    nodes = [gather.node for gather in lookup.gathers]
    first_axis = (0, -len(table.shape))
    names: set[str] = set()
    for node in nodes:
        is_quantized = node.operator != "Gather"
        if graph.integer(node, "gather_axis" if is_quantized else "axis", 0) not in first_axis:
            return []
        if is_quantized and graph.integer(node, "quantize_axis", 1) in first_axis:
            return []
        names.update(filter(None, node.inputs[2:]))
    if not all(graph.is_read_only_by(name, nodes) for name in names):
        return []
    if lookup.conversion:
        if (by_row := _parameters_by_row(catalog, graph, lookup.conversion, table)) is None:
            return []
        names.update(by_row)
    parts = [table, *filter(None, map(catalog.initializers.get, sorted(names)))]
    is_whole = len(parts) == 1 + len(names)
    return parts if is_whole and all(_has_rows(part, table.shape[0]) for part in parts) else []


def _parameters_by_row(
    catalog: Catalog, graph: LookupGraph, node: Node, table: Record
) -> list[str] | None:
    """The scales and zero points that vary by row. None if they cannot be cut into rows."""
    is_along_rows = graph.integer(node, "axis", 1) in (0, -len(table.shape))
    is_blocked = graph.integer(node, "block_size", 0) > 0
    by_row = []
    for name in filter(None, node.inputs[1:]):
        parameter = catalog.initializers.get(name) or catalog.constants.get(name)
        if parameter is None or (is_blocked and is_along_rows):
            return None
        if parameter.count > 1 and (is_blocked or is_along_rows):
            if not graph.is_read_only_by(name, [node]):
                return None
            by_row.append(name)
    return by_row


def _has_rows(record: Record, count: int) -> bool:
    """Whether it has `count` rows, each a range of its file that a run can be fed."""
    if record.fault or record.encoded is not None or record.shape[:1] != (count,):
        return False
    try:
        dtypes.to_numpy(record.type)  # 4-bit types need ml_dtypes.
    except Error:
        return False
    is_whole_bytes = record.count // count * record.type.bits % 8 == 0
    return is_whole_bytes and not record.type.name.startswith(_NOT_FEEDABLE)


def _ids(graph: LookupGraph, gather: Gather, value: ValueInfo | None) -> Ids | None:
    if value is None or not value.type.startswith("tensor") or value.dtype == "string":
        return None
    steps = (node for node in gather.steps if node.operator == "Cast")
    casts = [dtypes.from_code(graph.integer(node, "to", 0)) for node in steps]
    names = [type_.name for type_ in casts] or [str(value.dtype)]
    return Ids(gather, value, casts) if all(n in ("int32", "int64") for n in names) else None
