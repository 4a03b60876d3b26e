"""Turns the chunks of a rewritten model into bytes."""

from __future__ import annotations

from collections.abc import Iterable

from onnxfs._base.memory import allocate
from onnxfs._base.ranges import Piece, Target
from onnxfs._base.waiting import together
from onnxfs._format.chunks import Chunk, Extract, size_of
from onnxfs._format.records import Record
from onnxfs._io.source import Source
from onnxfs._read.decode import to_raw
from onnxfs._read.reader import Sources


async def assemble(sources: Sources, *outputs: tuple[Iterable[Chunk], Target]) -> None:
    """Write chunks end to end into their targets, with one merged read for each source."""
    pieces: dict[Source, list[Piece]] = {}
    encoded: list[tuple[Record, Target]] = []
    for chunks, target in outputs:
        position = 0
        for chunk in chunks:
            place = target[position : position + size_of(chunk)]
            position += len(place)
            if isinstance(chunk, Extract):
                pieces.setdefault(sources[chunk.file], []).append((chunk.offset, place))
            elif isinstance(chunk, Record):
                encoded.append((chunk, place))
            elif chunk:
                place[:] = chunk
    for record, place in encoded:
        place[:] = await read_decoded(sources, record)
    concurrency = max((source.concurrency for source in pieces), default=1)
    await together([source.read(wanted) for source, wanted in pieces.items()], concurrency)


async def read_decoded(sources: Sources, record: Record) -> memoryview:
    """The values of a typed field, in `raw_data`'s layout."""
    stored = allocate(record.stored_size)
    await assemble(sources, (map(Extract.of_model, record.spans), stored))
    return to_raw(record, stored)
