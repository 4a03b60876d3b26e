"""The parts that an output file is put together from, before any of them is read."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import groupby
from typing import Any, NamedTuple, TypeAlias, cast

from onnxfs._base.ranges import Span
from onnxfs._format.records import Record


class Extract(NamedTuple):
    """A range to copy."""

    file: Any
    """What it is a range of. For an opened model, a location, or None for the model file."""
    offset: int
    length: int

    @classmethod
    def of_model(cls, span: Span) -> Extract:
        return cls(None, span[0], span[1] - span[0])


Chunk: TypeAlias = bytes | memoryview | Extract | Record
"""These bytes, a range to copy, or the values of a typed field, which have to be decoded."""


def values_of(record: Record) -> Chunk:
    """A tensor's values in `raw_data`'s layout."""
    if record.encoded is None:
        return Extract(record.location, record.offset, record.nbytes)
    return record


def join_bytes(chunks: Iterable[Chunk]) -> list[Chunk]:
    """The same output, with each run of `bytes` as one chunk."""
    joined: list[Chunk] = []
    for kind, run in groupby(chunks, type):
        if kind is bytes:
            joined.append(b"".join(cast("Iterable[bytes]", run)))
        else:
            joined += run
    return joined


def size_of(chunk: Chunk) -> int:
    if isinstance(chunk, Extract):
        return chunk.length
    return chunk.nbytes if isinstance(chunk, Record) else len(chunk)
