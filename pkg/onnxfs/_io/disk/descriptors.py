"""Descriptor calls that differ between POSIX, Windows and Emscripten."""

from __future__ import annotations

import io
import os
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from onnxfs._base import platform
from onnxfs._base.lifetime import Finalizer, LiveSet
from onnxfs._base.limits import KIB, MAX_OPEN_FILES
from onnxfs._base.locks import new_lock
from onnxfs._base.ranges import Piece, Target, extent
from onnxfs._io.source import closed_error

READ_FLAGS: int = os.O_RDONLY | getattr(os, "O_BINARY", 0)
# Opening a FIFO must not hang. Emscripten has none, and JupyterLite's drive would take these flags
# for write access, and write its copy back over the file on closing.
if not platform.IN_EMSCRIPTEN:
    READ_FLAGS |= getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOCTTY", 0)

LARGEST_GAP = 4 * KIB
MOST_PIECES = 500
"""With a gap before each piece, one call stays under the 1,024 buffers that it may take."""

_GAP = memoryview(bytearray(LARGEST_GAP))
"""Written by any thread and read by none."""

_identifying = attrgetter("st_ino", "st_size", "st_mtime_ns")
_seeking = new_lock()
_kept: LiveSet[Finalizer] = LiveSet()


class Identity(NamedTuple):
    """A file and its version. Renaming or unlinking it changes its ctime, so that is left out."""

    inode: int
    size: int
    modified: int

    @classmethod
    def of(cls, status: os.stat_result) -> Identity:
        return cls._make(_identifying(status))

    def is_of(self, number: int) -> bool:
        """Whether an open file is this one, and unchanged."""
        return _identifying(os.fstat(number)) == self


class Descriptor:
    """An open file whose number is not given back while a read on another thread still uses it."""

    def __init__(self, number: int) -> None:
        self._number = number
        self._file: Finalizer | None = Finalizer(partial(os.close, number))
        self._uses: list[Finalizer] = []

    @property
    def closed(self) -> bool:
        return self._file is None

    def __enter__(self) -> int:
        if (file := self._file) is None:
            raise closed_error()
        self._uses.append(file)
        return self._number

    def __exit__(self, *_: object) -> None:
        self._uses.pop()

    def close(self) -> None:
        self._file = None

    def keep(self) -> bool:
        """Ask to stay open between reads. False if the process cannot spare a descriptor."""
        # The system gives out the lowest free number, so that tells how many are in use by anyone.
        # A third is for kept files, a third for their mappings, and a third is left to the program.
        if self._file is None or len(_kept) >= MAX_OPEN_FILES:
            return False
        if hasattr(os, "sysconf") and 0 < os.sysconf("SC_OPEN_MAX") <= 3 * self._number:
            return False
        _kept.add(self._file)
        return True


class SingleUse(Descriptor):
    """Closes at the end of its `with` block."""

    def __exit__(self, *_: object) -> None:
        self._file = None
        self._uses.clear()


def read_run(number: int, run: list[Piece]) -> bool:
    """Fill pieces that are in order and close together. False if the file ends first."""
    if hasattr(os, "preadv"):
        start, stop = extent(run)
        buffers: list[Target] = []
        position = start
        for offset, target in run:
            if offset > position:
                buffers.append(_GAP[: offset - position])
            buffers.append(target)
            position = offset + len(target)
        # Foreign memory exists only in Emscripten, which has no preadv.
        if os.preadv(number, buffers, start) == stop - start:  # type: ignore[arg-type]
            return True
    return _read_each(number, run)


def read_bytes(number: int, offset: int, length: int) -> bytes:
    """`length` bytes, or none if the file ends first."""
    if hasattr(os, "pread") and len(data := os.pread(number, length, offset)) == length:
        return data
    buffer = bytearray(length)
    return bytes(buffer) if _read_each(number, [(offset, memoryview(buffer))]) else b""


def _read_each(number: int, run: list[Piece]) -> bool:
    # A duplicate of the caller's descriptor shares its position, so put that back.
    with _seeking, io.FileIO(number, closefd=False) as file:
        position = file.tell()
        try:
            return all(_fill(file, offset, target) for offset, target in run)
        finally:
            file.seek(position)


def _fill(file: io.FileIO, offset: int, target: Target) -> bool:
    if not isinstance(target, memoryview):
        return target.read_from(file.fileno(), offset) == len(target)
    file.seek(offset)
    while target and (count := file.readinto(target)):
        target = target[count:]
    return not target


def map_descriptor(number: int, offset: int, length: int) -> memoryview | None:
    """A view that keeps its mapping alive, or None where this file cannot be mapped."""
    if not (platform.CAN_MAP and length):
        return None
    import mmap

    lead = offset % mmap.ALLOCATIONGRANULARITY
    try:
        mapping = mmap.mmap(number, lead + length, access=mmap.ACCESS_READ, offset=offset - lead)
    except (OSError, ValueError):  # A file that has just shrunk gives the second.
        return None
    return memoryview(mapping)[lead:]
