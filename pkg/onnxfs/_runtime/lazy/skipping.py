"""Tells a pass over a model file which payloads are look-up tables, before they go by."""

from __future__ import annotations

from onnxfs._base.limits import MAX_TENSORS
from onnxfs._format.records import parse_tensor
from onnxfs._format.scanner import Hole, Scanner
from onnxfs._format.schema import GraphTag
from onnxfs._format.wire import SPAN
from onnxfs._runtime.lazy.lookups import LookupGraph
from onnxfs._runtime.lazy.tables import SMALLEST_TABLE
from onnxfs.errors import Error


class TableSpotter:
    """Only a guess, from the part of the file so far. What it wrongly skips is read afterwards."""

    def __init__(self) -> None:
        self._names: set[str] | None = None

    def __call__(self, scanner: Scanner, hole: Hole) -> bool:
        if not hole.is_weight or hole.stop - hole.start < SMALLEST_TABLE or self._names == set():
            return False
        outline = scanner.outline()
        try:
            if self._names is None:
                self._names = set()
                self._names = _table_names(LookupGraph(outline))
            fields = outline.graph_fields(GraphTag.INITIALIZER, SPAN, MAX_TENSORS)
            tag, head, body, *_ = next(f for f in reversed(fields) if f[1] < hole.start)
            # Only up to the payload, since what follows it has not been fetched.
            name = parse_tensor(outline, [(tag, head, body, hole.stop, None)]).name
        except Error:
            return False
        is_table = name in self._names
        self._names.discard(name)
        return is_table


def _table_names(graph: LookupGraph) -> set[str]:
    lookups = graph.lookups()
    scales = (name for found in lookups for name in found.gathers[0].node.inputs[2:])
    return {*(found.table for found in lookups), *filter(None, scales)}
