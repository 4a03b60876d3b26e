"""Aligned allocation."""

from ctypes import addressof, c_char
from typing import Any, TypeAlias

import numpy as np

from onnxfs._base.limits import MAX_BUFFER
from onnxfs.errors import LimitError

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]

ALIGNMENT = 64
_BYTE = np.dtype(np.uint8)


def address(buffer: memoryview) -> int:
    """Where a writable, non-empty buffer starts."""
    return addressof(c_char.from_buffer(buffer))


def allocate(size: int) -> memoryview:
    """Uninitialised, aligned bytes that share their lifetime with nothing else."""
    if size > MAX_BUFFER:
        raise _too_large(size)
    try:
        block = np.empty(size + ALIGNMENT, _BYTE).data
    except MemoryError:
        raise _too_large(size) from None
    start = -address(block) % ALIGNMENT
    return block[start : start + size]


def aligned_copy(array: Array) -> Array:
    """A contiguous copy that is the caller's own."""
    if array.dtype.hasobject:
        return array.copy()
    copy: Array = np.ndarray(array.shape, array.dtype, allocate(array.nbytes))
    copy[...] = array
    return copy


def _too_large(size: int) -> LimitError:
    return LimitError(
        f"{size:,} bytes do not fit in this runtime's memory as one array. "
        "Read it in slices, such as tensor[:1000]."
    )
