"""`raw_data`'s layout: little-endian, with sub-byte elements packed lowest bits first."""

from __future__ import annotations

from collections.abc import Callable
from math import prod

import numpy as np

from onnxfs._base.dtypes import DataType, to_numpy
from onnxfs._base.memory import Array, allocate

_BLOCK = 1 << 16
"""Words spread at a time, so that the temporaries stay in the processor's cache."""

_SPREADS = {4: ("<u2", ((4, 0x0F0F),)), 2: ("<u4", ((12, 0x000F000F), (6, 0x03030303)))}
"""The word that one packed byte fills, and the shifts and masks that give each element a byte."""


def to_array(
    raw: memoryview,
    type_: DataType,
    shape: tuple[int, ...],
    allocate: Callable[[int], memoryview] = allocate,
) -> Array:
    """An array over `raw` itself, or for sub-byte types an unpacked copy."""
    dtype = to_numpy(type_)
    if type_.bits < 8:
        # With room for a whole last word.
        packed, raw = np.frombuffer(raw, np.uint8), allocate(prod(shape) + -prod(shape) % 4)
        if type_.bits in _SPREADS:
            _unpack(packed, type_.bits, raw)
        else:
            _unpack_six_bits(packed, raw)
    return np.ndarray(shape, dtype, raw)


def from_array(array: Array, type_: DataType) -> memoryview:
    """The bytes of `array`, copied only if it is not already laid out so."""
    flat = np.ascontiguousarray(array, to_numpy(type_)).reshape(-1).view(np.uint8)
    return pack(flat, type_.bits).data if type_.bits < 8 else flat.data


def pack(elements: Array, bits: int) -> Array:
    """The low `bits` of each byte, as one stream."""
    planes = np.unpackbits(elements[:, None], axis=1, count=bits, bitorder="little")
    return np.packbits(planes, bitorder="little")


def _unpack(packed: Array, bits: int, unpacked: memoryview) -> None:
    word, spreads = _SPREADS[bits]
    words = np.frombuffer(unpacked, word)[: len(packed)]
    for start in range(0, len(words), _BLOCK):
        block = words[start : start + _BLOCK]
        block[:] = packed[start : start + _BLOCK]
        for shift, mask in spreads:
            block |= block << shift
            block &= mask


def _unpack_six_bits(packed: Array, unpacked: memoryview) -> None:
    """Three bytes hold four elements."""
    words = np.frombuffer(unpacked, "<u4")
    for start in range(0, len(words), _BLOCK):
        block = words[start : start + _BLOCK]
        block[:] = 0
        for index in range(3):
            column = packed[3 * start + index : 3 * (start + _BLOCK) : 3]
            block[: len(column)] |= column.astype("<u4") << 8 * index
        block[:] = block & 0x00000FFF | block << 4 & 0x0FFF0000
        block[:] = block & 0x003F003F | block << 2 & 0x3F003F00
