"""Reads tensors into arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from onnxfs._format.packing import to_array
from onnxfs._format.records import Record
from onnxfs._plans.files import Files
from onnxfs._storage.arena import Arena
from onnxfs._storage.source import Source
from onnxfs._vocabulary import dtypes
from onnxfs._vocabulary.errors import Error
from onnxfs._vocabulary.limits import KIB
from onnxfs._vocabulary.memory import Array, aligned_copy, allocate
from onnxfs._vocabulary.ranges import Piece, Span, union
from onnxfs._vocabulary.steps import Plan, together

_FIRST_REQUEST_GAP = 64 * KIB
_FEW_SPANS = 1 << 16


def read_arrays(files: Files, records: Sequence[Record], *, copy: bool) -> Plan[list[Array]]:
    """The values of tensors, with neighbouring reads merged."""
    groups = files.group(records)
    check_types(records)
    with files.model.meter.task(sum(record.stored_size for record in records)):
        plans = [_read_stored(files, group, copy=copy) for group in groups]
        found = yield from together(plans, files.width)
        yield from files.vouch()
    arrays = {record: array for stored in found for record, array in decode_all(stored).items()}
    if not copy:
        for array in arrays.values():
            array.flags.writeable = False
    return [arrays[record] for record in records]


def read_raw(files: Files, record: Record) -> Plan[memoryview]:
    """A tensor's bytes in `raw_data`'s layout, however it is stored."""
    (group,) = files.group([record])
    with files.model.meter.task(record.stored_size):
        stored = yield from _read_stored(files, group, copy=True)
        yield from files.vouch()
    return to_raw(record, stored[record])


def read_selection(files: Files, record: Record, index: Any, *, copy: bool) -> Plan[Any]:
    """`array[index]`, from no more of the tensor than it takes."""
    from onnxfs._format.selection import select

    (group,) = files.group([record])
    check_types(group)
    if record.encoded is not None:
        (whole,) = yield from read_arrays(files, group, copy=True)
        return _own(whole[index], whole, copy=copy)
    selection = select(record.shape, record.type.bits, index)
    if selection.most_spans > _FEW_SPANS:
        # So far the shape is only a claim. Hold it against the file before listing so much.
        yield from files.sources(group)
    spans = [(record.offset + start, record.offset + stop) for start, stop in selection.spans()]
    with files.model.meter.task(sum(stop - start for start, stop in spans)):
        source = yield from files.source(group, _first_request(spans))
        try:
            view = None if copy else _mapped(source, record)
            if view is None:
                pieces: list[Piece] = []
                raw = _gather(record, spans, pieces)
                yield from source.read(pieces)
        finally:
            source.settle()
        yield from files.vouch()
    if view is not None:
        return _set_writable(to_array(view, record.type, record.shape)[index], writable=False)
    block = to_array(raw, record.type, selection.shape)
    return _own(block[selection.terms], block, copy=copy)


def decode_all(stored: dict[Record, memoryview]) -> dict[Record, Array]:
    """The arrays that stored bytes stand for. Each buffer is taken over, or let go at once."""
    arena = Arena(sum(record.count for record in stored if 0 < record.type.bits < 8))
    return {record: _decode(record, stored.pop(record), arena) for record in list(stored)}


def _decode(record: Record, stored: memoryview, arena: Arena) -> Array:
    if record.type is not dtypes.STRING:
        return to_array(to_raw(record, stored), record.type, record.shape, arena.allocate)
    from onnxfs._format.typed import decode_strings

    try:
        return decode_strings(record, bytes(stored))
    except Error as error:
        raise record.blame(error) from None


def to_raw(record: Record, stored: memoryview) -> memoryview:
    if record.encoded is None:
        return stored
    from onnxfs._format.typed import decode_numbers

    try:
        return decode_numbers(record, bytes(stored))
    except Error as error:
        raise record.blame(error) from None


def check_types(records: Sequence[Record]) -> None:
    """Find out before reading if an array cannot be made."""
    for type_, record in {record.type: record for record in records}.items():
        try:
            dtypes.to_numpy(type_)
        except Error as error:
            raise record.blame(error) from None


def _read_stored(
    files: Files, records: list[Record], *, copy: bool
) -> Plan[dict[Record, memoryview]]:
    """The stored bytes of tensors that share a file."""
    first = (0, 1)
    if not files.is_pinned(records[0]):
        first = _first_request([span for record in records for span in record.spans])
    source = yield from files.source(records, first)
    try:
        stored = {}
        if not copy:
            stored = {record: view for record in records if (view := _mapped(source, record))}
            records = [record for record in records if record not in stored]
        files.check_aliasing(records, source)
        pieces: list[Piece] = []
        stored |= _buffers(records, pieces)
        yield from source.read(pieces)
    finally:
        source.settle()
    return stored


def _buffers(records: list[Record], pieces: list[Piece]) -> dict[Record, memoryview]:
    """A buffer for each tensor. The pieces that will fill them are added to `pieces`."""
    arena = Arena(sum(record.nbytes for record in records))
    buffers = {}
    for record in records:
        if record.encoded is None:
            try:
                buffers[record] = buffer = arena.allocate(record.nbytes)
            except Error as error:
                raise record.blame(error) from None
            pieces.append((record.offset, buffer))
        else:
            buffers[record] = _gather(record, record.encoded, pieces)
    return buffers


def _gather(record: Record, spans: list[Span], pieces: list[Piece]) -> memoryview:
    """A buffer for spans end to end. The pieces that will fill it are added to `pieces`."""
    try:
        buffer = allocate(sum(stop - start for start, stop in spans))
    except Error as error:
        raise record.blame(error) from None
    position = 0
    for start, stop in spans:
        pieces.append((start, buffer[position : position + stop - start]))
        position += stop - start
    return buffer


def _first_request(spans: list[Span]) -> Span:
    return next(iter(union(spans, _FIRST_REQUEST_GAP)), (0, 1))


def _mapped(source: Source, record: Record) -> memoryview | None:
    """The tensor's bytes where they lie, if an array over them would be aligned."""
    if record.encoded is not None or record.type.bits < 8:
        return None
    view = source.view(record.offset, record.nbytes)
    if view is None or np.frombuffer(view, np.uint8).ctypes.data % record.type.alignment:
        return None
    return view


def _own(result: Any, block: Array, *, copy: bool) -> Any:
    """`result` as an array that is aligned, and keeps no more memory alive than its own."""
    if not isinstance(result, np.ndarray):
        return result
    is_all_of_block = result.size == block.size and np.may_share_memory(result, block)
    if not (is_all_of_block and result.flags.c_contiguous):
        result = aligned_copy(result)
    return _set_writable(result, writable=copy)


def _set_writable(result: Any, *, writable: bool) -> Any:
    if isinstance(result, np.ndarray):
        result.flags.writeable = writable
    return result
