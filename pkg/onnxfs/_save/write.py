"""Writes a file of any size through one small buffer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from typing import NamedTuple

from onnxfs._base.cancellation import checkpoint
from onnxfs._base.limits import KIB, MIB
from onnxfs._base.memory import allocate
from onnxfs._format.chunks import Chunk, Extract, size_of
from onnxfs._format.records import Record
from onnxfs._read.assemble import assemble, read_decoded
from onnxfs._read.reader import Sources
from onnxfs._save.destination import Sink

_LONG_RUN = 8 * MIB
_LARGEST_GAP = 256 * KIB


class _Run(NamedTuple):
    """Consecutive chunks. If they go forward through one file, `extent` is that range of it."""

    chunks: list[Chunk]
    extent: Extract | None


async def write_file(sources: Sources, chunks: list[Chunk], sink: Sink) -> None:
    """Write chunks end to end, and finish the file. A long forward run takes one request."""
    used = {chunk.file for chunk in chunks if isinstance(chunk, Extract)}
    block_size = max([sink.block_size, *(sources[file].block_size for file in used)])
    buffer = allocate(min(block_size, sum(map(size_of, chunks))))
    for run, extent in _long_runs_and_the_rest(chunks):
        async with (
            sources[extent.file].streaming(extent.offset, extent.offset + extent.length)
            if extent
            else nullcontext()
        ):
            for block in _blocks(run, block_size):
                checkpoint()
                if isinstance(block, Record):
                    await sink.write(await read_decoded(sources, block))
                else:
                    await assemble(sources, (block, buffer))
                    await sink.write(buffer[: sum(map(size_of, block))])
    await sink.finish()


def _blocks(chunks: Iterable[Chunk], size: int) -> Iterator[list[Chunk] | Record]:
    """Chunks cut and gathered into at most `size` bytes. One that needs decoding comes alone."""
    block: list[Chunk] = []
    room = size
    for chunk in chunks:
        if isinstance(chunk, Record):
            yield from (block, chunk)
            block, room = [], size
            continue
        start, length = 0, size_of(chunk)
        while start < length:
            taken = min(room, length - start)
            if isinstance(chunk, Extract):
                block.append(Extract(chunk.file, chunk.offset + start, taken))
            else:
                block.append(memoryview(chunk)[start : start + taken])
            start, room = start + taken, room - taken
            if not room:
                yield block
                block, room = [], size
    yield block


def _long_runs_and_the_rest(chunks: list[Chunk]) -> Iterator[_Run]:
    """Each long run alone, and the short ones between them together, to be read at once."""
    scattered: list[Chunk] = []
    for run in _runs(chunks):
        if run.extent and run.extent.length > _LONG_RUN:
            yield from (_Run(scattered, None), run)
            scattered = []
        else:
            scattered += run.chunks
    yield _Run(scattered, None)


def _runs(chunks: list[Chunk]) -> Iterator[_Run]:
    run: list[Chunk] = []
    extent: Extract | None = None
    for chunk in chunks:
        if needed := _range_of(chunk):
            gap = needed.offset - extent.offset - extent.length if extent else 0
            if extent and extent.file == needed.file and 0 <= gap <= _LARGEST_GAP:
                extent = Extract(extent.file, extent.offset, extent.length + gap + needed.length)
            else:
                yield _Run(run, extent)
                run, extent = [], needed
        run.append(chunk)
    yield _Run(run, extent)


def _range_of(chunk: Chunk) -> Extract | None:
    if isinstance(chunk, Record) and chunk.spans:
        return Extract.of_model((chunk.spans[0][0], chunk.spans[-1][1]))
    return chunk if isinstance(chunk, Extract) else None
