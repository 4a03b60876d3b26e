"""Writes a file of any size through one small buffer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from onnxfs._format.records import Record
from onnxfs._plans.assemble import Extract, Part, assemble, length_of
from onnxfs._plans.files import Files
from onnxfs._plans.read import to_raw
from onnxfs._storage.destination import Sink
from onnxfs._storage.remote import RemoteSource
from onnxfs._storage.source import Source
from onnxfs._vocabulary.cancellation import checkpoint
from onnxfs._vocabulary.limits import KIB, MIB
from onnxfs._vocabulary.memory import allocate
from onnxfs._vocabulary.steps import Plan

_FAR_BLOCK = 16 * MIB
"""Where a read costs a round trip, a block gathers many of them."""

_LONG_RUN = 8 * MIB
_LARGEST_GAP = 256 * KIB


class _Stretch(NamedTuple):
    """Consecutive parts. If they go forward through one source, `ahead` is that range of it."""

    parts: list[Part]
    ahead: Extract | None


def write_file(files: Files, parts: list[Part], sink: Sink) -> Plan[None]:
    """Write parts end to end, and finish the file. A long forward run takes one request."""
    sources = {part.source for part in parts if isinstance(part, Extract)}
    block_size = _FAR_BLOCK if any(map(_is_far, sources)) else sink.block_size
    buffer = allocate(min(block_size, sum(map(length_of, parts))))
    for stretch, ahead in _stretches(parts, files.model):
        try:
            if ahead:
                yield from ahead.source.expect(ahead.offset, ahead.offset + ahead.length)
            for block in _blocks(stretch, block_size):
                checkpoint()
                if isinstance(block, Record):
                    yield from _write_decoded(files, block, sink)
                else:
                    yield from assemble(files, (block, buffer))
                    yield from sink.write(buffer[: sum(map(length_of, block))])
        finally:
            if ahead:
                ahead.source.settle()
    yield from sink.finish()


def _is_far(source: Source) -> bool:
    return isinstance(source, RemoteSource) or source.read_ahead > Source.read_ahead


def _write_decoded(files: Files, record: Record, sink: Sink) -> Plan[None]:
    # Not read_raw, which would end the request that is streaming by.
    fields = [Extract(files.model, start, stop - start) for start, stop in record.spans]
    stored = allocate(sum(field.length for field in fields))
    yield from assemble(files, (fields, stored))
    yield from sink.write(to_raw(record, stored))


def _blocks(parts: Iterable[Part], size: int) -> Iterator[list[Part] | Record]:
    """Parts cut and gathered into at most `size` bytes. One that needs decoding comes alone."""
    block: list[Part] = []
    room = size
    for part in parts:
        if isinstance(part, Record):
            yield from (block, part)
            block, room = [], size
            continue
        start, length = 0, length_of(part)
        while start < length:
            taken = min(room, length - start)
            if isinstance(part, Extract):
                block.append(Extract(part.source, part.offset + start, taken))
            else:
                block.append(memoryview(part)[start : start + taken])
            start, room = start + taken, room - taken
            if not room:
                yield block
                block, room = [], size
    yield block


def _stretches(parts: list[Part], model: Source) -> Iterator[_Stretch]:
    """Each long run alone, and the short ones between them together, to be read at once."""
    scattered: list[Part] = []
    for run in _runs(parts, model):
        if run.ahead and run.ahead.length > _LONG_RUN:
            yield from (_Stretch(scattered, None), run)
            scattered = []
        else:
            scattered += run.parts
    yield _Stretch(scattered, None)


def _runs(parts: list[Part], model: Source) -> Iterator[_Stretch]:
    run: list[Part] = []
    ahead: Extract | None = None
    for part in parts:
        if needed := _range_of(part, model):
            gap = needed.offset - ahead.offset - ahead.length if ahead else 0
            if ahead and ahead.source is needed.source and 0 <= gap <= _LARGEST_GAP:
                ahead = Extract(ahead.source, ahead.offset, ahead.length + gap + needed.length)
            else:
                yield _Stretch(run, ahead)
                run, ahead = [], needed
        run.append(part)
    yield _Stretch(run, ahead)


def _range_of(part: Part, model: Source) -> Extract | None:
    if isinstance(part, Record) and part.spans:
        return Extract(model, part.spans[0][0], part.spans[-1][1] - part.spans[0][0])
    return part if isinstance(part, Extract) else None
