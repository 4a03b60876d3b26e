"""Turns the chunks of a rewritten model into bytes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from onnxfs._format.records import Record
from onnxfs._format.rewrite import Chunk
from onnxfs._plans.files import Files
from onnxfs._plans.read import read_raw
from onnxfs._storage.source import Source
from onnxfs._vocabulary.ranges import Piece, Target
from onnxfs._vocabulary.steps import Plan, together


class Extract(NamedTuple):
    """A range of a pinned source."""

    source: Source
    offset: int
    length: int


Part = Extract | Record | bytes | memoryview
"""A chunk whose source is known. A record that remains has to be decoded from a typed field."""


def resolve(chunks: Iterable[Chunk], sources: Mapping[str | None, Source]) -> Iterator[Part]:
    """`sources` is from `Files.sources`, for every record among the chunks."""
    for chunk in chunks:
        if isinstance(chunk, tuple):
            yield Extract(sources[None], chunk[0], chunk[1] - chunk[0])
        elif isinstance(chunk, Record) and chunk.encoded is None:
            yield Extract(sources[chunk.location], chunk.offset, chunk.nbytes)
        else:
            yield chunk


def length_of(part: Part) -> int:
    if isinstance(part, Extract):
        return part.length
    return part.nbytes if isinstance(part, Record) else len(part)


def assemble(files: Files, *outputs: tuple[Iterable[Part], Target]) -> Plan[None]:
    """Write parts end to end into their targets, with one merged read for each source."""
    pieces: dict[Source, list[Piece]] = {}
    for parts, target in outputs:
        position = 0
        for part in parts:
            place = target[position : position + length_of(part)]
            position += len(place)
            if isinstance(part, Extract):
                pieces.setdefault(part.source, []).append((part.offset, place))
            elif isinstance(part, Record):
                place[:] = yield from read_raw(files, part)
            elif part:
                place[:] = part
    yield from together([source.read(wanted) for source, wanted in pieces.items()], files.width)
