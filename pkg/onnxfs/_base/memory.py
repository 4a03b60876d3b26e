"""Aligned allocation.

numpy takes longer to import than a model takes to list, so it waits for the first array. So it does
in every other module that `open` imports.
"""

from __future__ import annotations

from ctypes import addressof, c_char
from functools import cache
from typing import TYPE_CHECKING, Any, TypeAlias

from onnxfs._base import platform
from onnxfs._base.limits import MAX_BUFFER, MIB
from onnxfs.errors import LimitError

if TYPE_CHECKING:
    import numpy as np

Array: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"

ALIGNMENT = 64


def address(buffer: memoryview) -> int:
    """Where a writable, non-empty buffer starts."""
    return addressof(c_char.from_buffer(buffer))


def allocate(size: int) -> memoryview:
    """Uninitialised, aligned bytes that share their lifetime with nothing else."""
    import numpy as np

    if size > MAX_BUFFER:
        raise _too_large(size)
    try:
        block = np.empty(size + ALIGNMENT, np.uint8).data
    except MemoryError:
        raise _too_large(size) from None
    start = -address(block) % ALIGNMENT
    return block[start : start + size]


def allocate_message(size: int) -> memoryview | bytearray:
    """Bytes that protobuf can parse where they lie. Pyodide's would copy a memoryview first."""
    if not platform.IN_EMSCRIPTEN:
        return allocate(size)
    try:
        return bytearray(size)
    except (MemoryError, OverflowError):
        raise _too_large(size) from None


@cache
def reuse_freed_blocks() -> None:
    """Call before allocating and freeing a few megabytes over and over.

    glibc keeps twice the largest buffer that it has seen freed, and gives the rest back to the
    system. Faulting each block in again would double the time of a pass over a tensor.
    """
    if not platform.IN_EMSCRIPTEN:
        allocate(6 * MIB)


def aligned_copy(array: Array) -> Array:
    """A contiguous copy that is the caller's own."""
    import numpy as np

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
