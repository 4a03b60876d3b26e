"""Loading a model's weights in one go."""

from __future__ import annotations

import warnings
from contextlib import closing
from functools import cache
from typing import cast

from onnxfs._base.arena import Arena
from onnxfs._base.limits import KIB
from onnxfs._base.memory import Array
from onnxfs._format.catalog import Catalog
from onnxfs._format.records import Record
from onnxfs._format.scanner import Hole, Scanner
from onnxfs._format.schema import GraphTag
from onnxfs._open.load import Request, open_in_one_pass
from onnxfs._read.arrays import read_arrays
from onnxfs._read.decode import check_types, decode_all
from onnxfs._read.files import Files

_WORTH_A_WARNING = KIB


async def load_weights(request: Request, *, constants: bool | None) -> dict[str, Array]:
    """The main graph's initializers, and its Constants if asked. A remote file streams by once."""
    arena_for = cache(Arena)

    def choose(scanner: Scanner, hole: Hole) -> memoryview | None:
        is_wanted = hole.is_weight or constants
        return arena_for(scanner.size).allocate(hole.stop - hole.start) if is_wanted else None

    with request.opener.meter.task():
        catalog, files, payloads = await open_in_one_pass(request, choose)
        with closing(files):
            records = catalog.initializers | (catalog.constants if constants else {})
            arrays: dict[Record, Array] = {}
            if payloads:
                check_types(held := list(filter(payloads.holds, records.values())))
                arrays = decode_all({r: cast("memoryview", payloads.take(r)) for r in held})
            unread = [record for record in records.values() if record not in arrays]
            arrays.update(zip(unread, await read_arrays(files, unread), strict=True))
    if constants is None:
        warn_of_constants(catalog, files, "Pass constants=True to load them too")
    weights = {name: arrays[record] for name, record in records.items()}
    if constants:
        from onnxfs._format.attributes import literal_constants

        weights |= literal_constants(catalog)
    return weights


def warn_of_constants(catalog: Catalog, files: Files, remedy: str) -> None:
    """Say so if the initializers are the smaller part of the weights."""
    initializers = catalog.initializers.values()
    loaded = max(sum(record.nbytes for record in initializers), _WORTH_A_WARNING)
    # Finding Constants decodes nodes, so first see whether there is room for enough of them.
    room = sum(stop - start for start, stop in catalog.outline.graph_spans.get(GraphTag.NODE, ()))
    if room <= loaded and files.external_size <= loaded:
        return
    large = (entry for entry in catalog.bulky_entries if entry.site.field == "t")
    left = sum(e.record.nbytes for e in large if len(e.site.lineage()) == 4)
    if left > loaded:
        message = f"Most of the weights, {left:,} bytes, are in Constant nodes. {remedy}."
        warnings.warn(message, UserWarning, stacklevel=2)
