"""Gives each run the rows of the look-up tables that it needs."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import closing
from typing import Any

import numpy as np

from onnxfs._base import dtypes
from onnxfs._base.memory import Array
from onnxfs._base.messages import quote
from onnxfs._format.catalog import Catalog
from onnxfs._read.files import Files
from onnxfs._read.selection import distinct_positions
from onnxfs._runtime.engine import Resident
from onnxfs._runtime.failures import engine_error
from onnxfs._runtime.lazy.edits import Rewritten, positions_name, rewrite_lookups, rows_name
from onnxfs._runtime.lazy.lookups import LookupGraph
from onnxfs._runtime.lazy.rows import Rows
from onnxfs._runtime.lazy.tables import Ids, Table, find_tables


def table_inputs(catalog: Catalog, files: Files) -> TableInputs | None:
    """None if the model has no table that can stay unread."""
    if any(source.is_in_memory for source in files.open_sources):
        return None
    graph = LookupGraph(catalog.outline)
    if not (tables := find_tables(catalog, graph)):
        return None
    return TableInputs(files, tables, rewrite_lookups(catalog, graph, tables))


class TableInputs:
    """The inputs that stand for lazy tables, unseen by the caller. Keeps the model's files open."""

    def __init__(self, files: Files, tables: list[Table], rewritten: Rewritten) -> None:
        self.edits, self.inputs = rewritten
        self.records = {part for table in tables for part in table.parts}
        self.names = {value.name for value in self.inputs}
        self._files = files.share()
        self._tables = [(table, Rows(table.parts)) for table in tables]

    async def values_for(self, feeds: Mapping[str, Any]) -> dict[str, Array]:
        """From the caller's feeds, once they are checked."""
        values: dict[str, Array] = {}
        with closing(self._files.share()) as files:  # The session may be closed meanwhile.
            for table, rows in self._tables:
                values |= await _values(files, table, rows, feeds)
        return values

    def close(self) -> None:
        self._files.close()


async def _values(
    files: Files, table: Table, rows: Rows, feeds: Mapping[str, Any]
) -> dict[str, Array]:
    wanted = [await _row_numbers(ids, feeds[ids.input.name], rows.count) for ids in table.ids]
    distinct = distinct_positions(np.concatenate([numbers.ravel() for numbers in wanted]))
    # Some kernels refuse a table without rows, even when there are no ids.
    arrays = await rows.take(files, distinct if len(distinct) else np.zeros(1, np.intp))
    values = {rows_name(part.name): array for part, array in zip(table.parts, arrays, strict=True)}
    for gather, numbers in enumerate(wanted):
        positions = np.searchsorted(distinct, numbers)
        values[positions_name(table, gather)] = np.asarray(positions, np.int64)
    return values


async def _row_numbers(ids: Ids, feed: Any, count: int) -> Array:
    """What the Gather would get for this feed, counted from the start of the table."""
    if isinstance(feed, Resident):
        feed = await feed.read()
    numbers: Array = feed if isinstance(feed, np.ndarray) else feed.numpy()  # Or an OrtValue.
    for type_ in ids.casts:
        numbers = numbers.astype(dtypes.to_numpy(type_))
    numbers = numbers.astype(np.int64)
    if (outside := numbers[(numbers < -count) | (numbers >= count)]).size:
        raise engine_error(
            "run",
            f"Gather on input {quote(ids.input.name)}: indices element out of data bounds, "
            f"idx={outside[0]} must be within the inclusive range [{-count},{count - 1}]",
        )
    return np.asarray(numbers % count, np.intp)
