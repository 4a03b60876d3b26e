"""Memory for many arrays at once, on huge pages where the system has them.

Faulting in ordinary pages takes as long as reading into them. Most tensors are too small for a
huge page of their own, so they share one mapping. Each still gives its pages back when it dies.
"""

from __future__ import annotations

import mmap
import weakref
from contextlib import suppress

import numpy as np

from onnxfs._storage import platform
from onnxfs._vocabulary.limits import KIB, MIB
from onnxfs._vocabulary.memory import allocate

_SMALLEST_ARENA = 4 * MIB
_SMALLEST_BUFFER = 16 * KIB
"""Buffers take whole pages, which would waste too much on smaller ones."""


class Arena:
    """Hands out buffers that are as `allocate` makes them. `size` is roughly their total."""

    def __init__(self, size: int) -> None:
        self._mapping: mmap.mmap | None = None
        self._used = 0
        if size >= _SMALLEST_ARENA and platform.CAN_MAP and hasattr(mmap, "MADV_HUGEPAGE"):
            with suppress(OSError, OverflowError):
                # Address space that is never touched costs nothing.
                mapping = mmap.mmap(-1, size + size // 4, flags=mmap.MAP_PRIVATE)
                mapping.madvise(mmap.MADV_HUGEPAGE)
                self._mapping = mapping

    def allocate(self, size: int) -> memoryview:
        mapping, start = self._mapping, self._used
        if size < _SMALLEST_BUFFER or mapping is None or start + size > len(mapping):
            return allocate(size)
        pages = size + -size % mmap.PAGESIZE
        self._used += pages
        owner = np.frombuffer(mapping, np.uint8, size, start)
        weakref.finalize(owner, _give_back, mapping, start, pages).atexit = False
        return owner.data


def _give_back(mapping: mmap.mmap, start: int, length: int) -> None:
    # Otherwise the kernel would in time fill a huge page again around each array that is left.
    mapping.madvise(mmap.MADV_NOHUGEPAGE)
    mapping.madvise(mmap.MADV_DONTNEED, start, length)
