"""Values that are stored in a typed field, such as `int64_data`, instead of `raw_data`."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from onnxfs._base.memory import Array, allocate
from onnxfs._format.packing import pack
from onnxfs._format.records import Record
from onnxfs._format.schema import TYPED_FIELDS
from onnxfs._format.wire import (
    FIXED32,
    RUN,
    SPAN,
    VARINT,
    fields_of,
    malformed,
    read_header,
    read_varint,
)
from onnxfs.errors import FormatError, UnsupportedError

_FEW_BYTES = 48
"""Up to here a Python loop decodes varints sooner than numpy can start."""

_BLOCK = 1 << 18
_LONGEST_VARINT = 10


def decode_strings(record: Record, encoded: bytes) -> Array:
    """The array of `str` that a string tensor's fields hold."""
    strings = []
    position = 0
    try:
        while position < len(encoded):
            _, start, position = read_header(encoded, position)
            strings.append(encoded[start:position].decode())
    except UnicodeDecodeError:
        raise FormatError("its strings are not UTF-8. Take their bytes from to_onnx().") from None
    if len(strings) != record.count:
        raise _miscounted(record)
    return np.array(strings, object).reshape(record.shape)


def decode_numbers(record: Record, encoded: bytes) -> memoryview:
    """A numeric tensor's fields, in `raw_data`'s layout."""
    bits = record.type.bits
    if not bits:
        raise UnsupportedError(f"a {record.type.name} tensor in typed fields has no raw bytes.")
    # Six-bit types alone have one element to an entry. The other narrow ones come packed.
    raw = allocate(record.count if bits == 6 else record.nbytes)
    filled = 0
    for values in _blocks(record, encoded):
        if filled + values.nbytes > len(raw):
            raise _miscounted(record)
        raw[filled : filled + values.nbytes] = values.tobytes()
        filled += values.nbytes
    if filled < len(raw):
        raise _miscounted(record)
    return pack(np.frombuffer(raw, np.uint8), bits).data if bits == 6 else raw


def _miscounted(record: Record) -> FormatError:
    return FormatError(f"its number of values does not match its shape {record.shape}.")


def _blocks(record: Record, encoded: bytes) -> Iterator[Array]:
    packed, single = TYPED_FIELDS[record.type.field]
    width = 4 if single & 7 == FIXED32 else 8
    word = f"<u{max(record.type.bits // 8, 1)}"
    for tag, head, start, stop, _ in fields_of(encoded, {packed: SPAN, single: RUN}):
        if single & 7 == VARINT and tag == packed:
            yield from _varints(encoded, start, stop, word)
        elif single & 7 == VARINT:
            # Tags are varints too, so every second one is a value.
            yield np.concatenate([*_varints(encoded, head, stop, word)])[1::2]
        elif tag == single:
            rows = np.frombuffer(encoded, np.uint8, stop - head, head)
            yield rows.reshape(-1, start - head + width)[:, -width:]
        elif (stop - start) % width:
            raise malformed("a packed field ends within a value")
        else:
            yield np.frombuffer(encoded, np.uint8, stop - start, start)


def _varints(encoded: bytes, start: int, stop: int, word: str) -> Iterator[Array]:
    """The low bits of consecutive varints."""
    if start < stop and encoded[stop - 1] > 0x7F:
        raise malformed("a number does not end")
    if stop - start <= _FEW_BYTES:
        values = []
        while start < stop:
            value, start = read_varint(encoded, start)
            values.append(value & 0xFFFFFFFFFFFFFFFF)
        yield np.array(values, np.uint64).astype(word)
    while start < stop:
        block = np.frombuffer(encoded, np.uint8, min(_BLOCK, stop - start), start)
        ends = np.flatnonzero(block < 0x80)
        yield _join_septets(block, ends, word)
        start += int(ends[-1]) + 1


def _join_septets(block: Array, ends: Array, word: str) -> Array:
    if len(ends) == len(block):
        return block.astype(word)
    lengths = np.diff(ends, prepend=-1)
    if not len(ends) or (longest := int(lengths.max())) > _LONGEST_VARINT:
        raise malformed("a number does not end")
    positions = ends - lengths + 1
    # In WebAssembly the default mode takes six times as long, to check what is known here.
    septets = block.take(positions, mode="clip")
    values: Array = (septets & 0x7F).astype(word)
    for shift in range(7, min(7 * longest, 8 * values.itemsize), 7):
        positions += 1
        septets = block.take(positions, mode="clip") * (septets >> 7)
        values |= (septets & 0x7F).astype(word) << shift
    return values
