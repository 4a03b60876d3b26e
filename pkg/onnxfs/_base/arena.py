"""Memory for many arrays at once, on huge pages where the system has them.

Faulting in ordinary pages takes as long as reading into them. Most tensors are too small for a
huge page of their own, so they are cut from one mapping. Each unmaps its own part when it dies,
which the `mmap` module cannot do.
"""

from __future__ import annotations

import ctypes
import mmap
from functools import cache, partial

from onnxfs._base import platform
from onnxfs._base.lifetime import Finalizer, LiveSet
from onnxfs._base.limits import KIB, MAX_BUFFER, MIB
from onnxfs._base.locks import new_reentrant_lock
from onnxfs._base.memory import allocate

_SMALLEST_ARENA = 4 * MIB
_SMALLEST_BUFFER = 16 * KIB
"""Buffers take whole pages, which would waste too much on smaller ones."""

_MOST_BUFFERS = 16_000
"""A buffer whose neighbours have died is a mapping of its own, and a process may have 65,530."""

_MAP_FAILED = -1


class _Pages(Finalizer):
    """Owns a range of a mapping. An array that numpy makes of it keeps it alive."""

    def __init__(self, start: int, size: int) -> None:
        self.release = partial(_libc().munmap, start, size)
        self.__array_interface__ = {
            "data": (start, False),
            "shape": (size,),
            "typestr": "|u1",
            "version": 3,
        }


_buffers: LiveSet[_Pages] = LiveSet()
_taking = new_reentrant_lock()


class Arena:
    """Hands out buffers that are as `allocate` makes them. `size` is roughly their total."""

    def __init__(self, size: int) -> None:
        self._next = self._end = 0
        if not (_SMALLEST_ARENA <= size <= MAX_BUFFER // 2 and _has_huge_pages()):
            return
        # Address space that is never touched costs nothing.
        size = _whole_pages(size + size // 4)
        access, flags = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
        if (start := _libc().mmap(None, size, access, flags, -1, 0)) != _MAP_FAILED:
            self._unused = Finalizer(partial(_libc().munmap, start, size))
            self._next, self._end = start, start + size
            _libc().madvise(start, size, mmap.MADV_HUGEPAGE)

    def allocate(self, size: int) -> memoryview:
        """Threads may call it at once."""
        if size < _SMALLEST_BUFFER or not (pages := self._take(size)):
            return allocate(size)
        import numpy as np

        return np.asarray(pages).data

    def _take(self, size: int) -> _Pages | None:
        with _taking:
            start = self._next
            if start + size > self._end or len(_buffers) >= _MOST_BUFFERS:
                return None
            self._next += _whole_pages(size)
            # The pages leave one owner before they get the next, so nothing can unmap them twice.
            self._unused.release = partial(_libc().munmap, self._next, self._end - self._next)
            _buffers.add(pages := _Pages(start, size))
            return pages


def _has_huge_pages() -> bool:
    return platform.CAN_MAP and hasattr(mmap, "MADV_HUGEPAGE")


def _whole_pages(size: int) -> int:
    return size + -size % mmap.PAGESIZE


@cache
def _libc() -> ctypes.CDLL:
    libc = ctypes.CDLL(None)
    span, integer = (ctypes.c_void_p, ctypes.c_size_t), ctypes.c_int
    libc.mmap.argtypes = (*span, integer, integer, integer, ctypes.c_long)
    libc.mmap.restype = ctypes.c_ssize_t
    libc.madvise.argtypes = (*span, integer)
    libc.munmap.argtypes = span
    return libc
