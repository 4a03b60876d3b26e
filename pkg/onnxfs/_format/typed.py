"""Values that are stored in a typed field, such as `int64_data`, instead of `raw_data`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import cast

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
"""Bytes decoded at a time, so that the temporaries stay in the processor's cache."""

_LONGEST_VARINT = 10
_EACH_BYTE = 0x0101010101010101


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


def decode_numbers(record: Record, stored: memoryview) -> memoryview:
    """A numeric tensor's fields, in `raw_data`'s layout."""
    bits = record.type.bits
    if not bits:
        raise UnsupportedError(f"a {record.type.name} tensor in typed fields has no raw bytes.")
    # Six-bit types alone have one element to an entry. The other narrow ones come packed.
    raw = allocate(record.count if bits == 6 else record.nbytes)
    filled = 0
    # They are only indexed, and a copy would double the memory.
    for values in _blocks(record, cast("bytes", stored)):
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
            yield np.concatenate([*_varints(encoded, start, stop, word)])[::2]
        elif tag == single:
            rows = np.frombuffer(encoded, np.uint8, stop - head, head)
            yield rows.reshape(-1, start - head + width)[:, -width:]
        elif (stop - start) % width:
            raise malformed("a packed field ends within a value")
        else:
            yield np.frombuffer(encoded, np.uint8, stop - start, start)


def _varints(encoded: bytes, start: int, stop: int, word: str) -> Iterator[Array]:
    """The low bits of consecutive varints, which follow a tag or a length."""
    if start < stop and encoded[stop - 1] > 0x7F:
        raise malformed("a number does not end")
    if stop - start <= _FEW_BYTES:
        values = []
        while start < stop:
            value, start = read_varint(encoded, start)
            values.append(value & 0xFFFFFFFFFFFFFFFF)
        yield np.array(values, np.uint64).astype(word)
    while start < stop:
        # A block begins with the last byte of the varint before it.
        block = np.frombuffer(encoded, np.uint8, min(_BLOCK, stop - start + 1), start - 1)
        joined, length = _join_septets(block, word)
        yield joined
        start += length


def _join_septets(block: Array, word: str) -> tuple[Array, int]:
    """The varints that end in `block[1:]`, and how many bytes they take.

    In WebAssembly, picking an element costs more than seven passes over eight bytes. So each byte
    of the result is worked out as if a varint began everywhere, and then picked once.
    """
    here, following = _as_words(block), _as_words(block[1:], len(block))
    goes_on = here >> 7
    goes_on &= _EACH_BYTE
    ends = (goes_on ^ _EACH_BYTE).view(bool)[: len(block)].nonzero()[0]
    if len(ends) == len(block):
        return block[1:].astype(word), len(block) - 1
    lengths = ends[1:] - ends[:-1]
    if not len(lengths) or (longest := int(lengths.max())) > _LONGEST_VARINT:
        raise malformed("a number does not end")
    values = np.zeros(len(lengths), word)
    for byte, column in enumerate(values[:, None].view(np.uint8).T):
        septet, used = divmod(8 * byte, 7)
        if septet >= longest:
            break
        low_bits = 0x7F >> used
        joined = following << 7 - used
        if used:
            joined &= goes_on * (0xFF - low_bits)
            joined |= here >> used & low_bits * _EACH_BYTE
        else:  # The bit that is wanted lands on the one that says whether it counts.
            joined |= low_bits * _EACH_BYTE
            joined &= here
        # The default mode takes twice as long, to check what is known here.
        picked = joined.view(np.uint8)[1 + septet :].take(ends[:-1], mode="clip")
        column[:] = picked * (lengths > septet) if septet else picked
    return values, int(ends[-1])


def _as_words(data: Array, size: int = 0) -> Array:
    words = np.empty(max(size, len(data)) // 8 + 1, "<u8")
    words.view(np.uint8)[: len(data)] = data
    return words
