"""Reads tensors, or parts of one, into arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from onnxfs._base.arena import Arena
from onnxfs._base.limits import KIB
from onnxfs._base.memory import Array, aligned_copy, allocate
from onnxfs._base.ranges import Piece, Span, union
from onnxfs._base.waiting import together
from onnxfs._format.records import Record
from onnxfs._io.source import Source
from onnxfs._read.decode import check_types, decode_all, to_raw
from onnxfs._read.files import Files
from onnxfs._read.reader import Reader, confirmed_sources
from onnxfs.errors import Error

_FIRST_REQUEST_GAP = 64 * KIB
_FEW_SPANS = 1 << 16


async def read_arrays(files: Files, records: Sequence[Record], *, copy: bool = True) -> list[Array]:
    """The values of tensors, with neighbouring reads merged."""
    groups = files.group(records)
    check_types(records)
    arrays = decode_all(await _read_stored(files, groups, copy=copy))
    if not copy:
        for array in arrays.values():
            array.flags.writeable = False
    return [arrays[record] for record in records]


async def read_raw(files: Files, record: Record) -> memoryview:
    """A tensor's bytes in `raw_data`'s layout, however it is stored."""
    stored = await _read_stored(files, files.group([record]), copy=True)
    return to_raw(record, stored[record])


async def read_selection(files: Files, record: Record, index: Any, *, copy: bool = True) -> Any:
    """`array[index]`, from no more of the tensor than it takes."""
    from onnxfs._format.packing import to_array
    from onnxfs._read.selection import select

    (group,) = files.group([record])
    check_types(group)
    if record.encoded is not None:
        (whole,) = await read_arrays(files, group)
        return _own(whole[index], whole, copy=copy)
    selection = select(record.shape, record.type.bits, index)
    if selection.most_spans > _FEW_SPANS:
        # So far the shape is only a claim. Hold it against the file before listing so much.
        await confirmed_sources(files, group)
    spans = [(record.offset + start, record.offset + stop) for start, stop in selection.spans()]
    with files.model.meter.task(sum(stop - start for start, stop in spans)):
        async with Reader(files) as reader:
            source = await reader.source(group, _first_request(spans))
            if not copy and (view := _mapped(source, record)):
                mapped = to_array(view, record.type, record.shape)
                return _set_writable(mapped[index], writable=False)
            pieces: list[Piece] = []
            raw = _gather(record, spans, pieces)
            await source.read(pieces)
    block = to_array(raw, record.type, selection.shape)
    return _own(block[selection.terms], block, copy=copy)


async def _read_stored(
    files: Files, groups: list[list[Record]], *, copy: bool
) -> dict[Record, memoryview]:
    """The bytes of tensors as their files hold them."""
    stored: dict[Record, memoryview] = {}
    size = sum(record.stored_size for group in groups for record in group)
    arena = Arena(size)

    async def read_group(records: list[Record]) -> None:
        first = None
        if files.versions and not files.is_pinned(records[0]):
            first = _first_request([span for record in records for span in record.spans])
        source = await reader.source(records, first)
        if not copy:
            stored.update({record: view for record in records if (view := _mapped(source, record))})
            records = [record for record in records if record not in stored]
        reader.check_aliasing(records, source)
        pieces: list[Piece] = []
        for record in records:
            stored[record] = _buffer(record, arena, pieces)
        await source.read(pieces)

    with files.model.meter.task(size):
        async with Reader(files) as reader:
            await together(list(map(read_group, groups)), files.concurrency)
    return stored


def _buffer(record: Record, arena: Arena, pieces: list[Piece]) -> memoryview:
    """A buffer for a tensor. The pieces that will fill it are added to `pieces`."""
    if record.encoded is not None:
        return _gather(record, record.encoded, pieces)
    try:
        buffer = arena.allocate(record.nbytes)
    except Error as error:  # Not `record.blamed()`, which costs as much as allocating.
        raise record.blame(error) from None
    pieces.append((record.offset, buffer))
    return buffer


def _gather(record: Record, spans: list[Span], pieces: list[Piece]) -> memoryview:
    """A buffer for spans end to end. The pieces that will fill it are added to `pieces`."""
    with record.blamed():
        buffer = allocate(sum(stop - start for start, stop in spans))
    position = 0
    for start, stop in spans:
        pieces.append((start, buffer[position : position + stop - start]))
        position += stop - start
    return buffer


def _first_request(spans: list[Span]) -> Span | None:
    return next(iter(union(spans, _FIRST_REQUEST_GAP)), None)


def _mapped(source: Source, record: Record) -> memoryview | None:
    """The tensor's bytes where they lie, if an array over them would be aligned."""
    import numpy as np

    if record.encoded is not None or record.type.bits < 8:
        return None
    view = source.view(record.offset, record.nbytes)
    if view is None or np.frombuffer(view, np.uint8).ctypes.data % record.type.alignment:
        return None
    return view


def _own(result: Any, block: Array, *, copy: bool) -> Any:
    """`result` as an array that is aligned, and keeps no more memory alive than its own."""
    import numpy as np

    if not isinstance(result, np.ndarray):
        return result
    is_all_of_block = result.size == block.size and np.may_share_memory(result, block)
    if not (is_all_of_block and result.flags.c_contiguous):
        result = aligned_copy(result)
    return _set_writable(result, writable=copy)


def _set_writable(result: Any, *, writable: bool) -> Any:
    import numpy as np

    if isinstance(result, np.ndarray):
        result.flags.writeable = writable
    return result
