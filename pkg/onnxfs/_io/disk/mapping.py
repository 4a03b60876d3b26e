"""Read-only mappings at any offset."""

from __future__ import annotations

import ctypes
import mmap
import os
import stat
from typing import Self

import numpy as np

from onnxfs._base.memory import allocate
from onnxfs._base.meter import Meter
from onnxfs._io.disk.descriptors import READ_FLAGS, Descriptor, map_descriptor, read_run
from onnxfs._io.disk.source import blob_behind
from onnxfs.errors import SourceChangedError, UnsupportedError


class MappedFile:
    """A read-only range of a file. Views of `data` outlive `resize` and `close`."""

    def __init__(self, descriptor: Descriptor, offset: int, length: int | None) -> None:
        self._descriptor = descriptor
        self._data: memoryview | None = None
        self._is_locked = False
        self.offset = offset
        self.resize(length)

    @property
    def data(self) -> memoryview:
        """The bytes. `numpy.frombuffer` takes them without a copy."""
        if self._data is None:
            raise _closed()
        return self._data[:]

    @property
    def is_mapped(self) -> bool:
        """False where the range had to be read into memory instead."""
        return isinstance(self.data.obj, mmap.mmap)

    def __len__(self) -> int:
        return len(self.data)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def resize(self, length: int | None) -> None:
        """Cover `length` bytes from the same offset, or with None the rest of the file.

        A range that was locked is locked again.
        """
        if self._descriptor.closed:
            raise _closed()
        with self._descriptor as number:
            size = os.fstat(number).st_size
            length = _within(self.offset, length, size)
            data = map_descriptor(number, self.offset, length)
            if data is None:
                data = allocate(length)
                if length and not _read(number, self.offset, data):
                    raise SourceChangedError("The file changed while it was read. Open it again.")
        was_locked = self._is_locked
        self.unlock()
        self._data = data.toreadonly()
        if was_locked:
            self.lock()

    def lock(self) -> None:
        """Keep the range in RAM. The system's limit on locked memory applies."""
        self._set_locked(locked=True)

    def unlock(self) -> None:
        """Let the range be paged out again."""
        if self._is_locked:
            self._set_locked(locked=False)

    def evict(self, offset: int = 0, length: int | None = None) -> int:
        """Drop the pages that lie wholly in this part of `data`, and return the bytes dropped.

        Their contents do not change: the next access reads them from the file again.
        Locked pages stay.
        """
        data = self.data
        length = _within(offset, length, len(data))
        can_evict = hasattr(mmap, "MADV_DONTNEED") and not self._is_locked
        if not (can_evict and isinstance(data.obj, mmap.mmap)):
            return 0
        start = len(data.obj) - len(data) + offset
        first = start + -start % mmap.PAGESIZE
        size = max((start + length - first) // mmap.PAGESIZE, 0) * mmap.PAGESIZE
        if size:
            data.obj.madvise(mmap.MADV_DONTNEED, first, size)
        return size

    def close(self) -> None:
        """Release the file. The mapping itself goes with its last view."""
        self.unlock()
        self._data = None
        self._descriptor.close()

    def _set_locked(self, *, locked: bool) -> None:
        if not self.is_mapped:
            return
        region = np.frombuffer(self.data, np.uint8).ctypes.data_as(ctypes.c_void_p)
        size = ctypes.c_size_t(len(self))
        if hasattr(ctypes, "WinDLL"):
            kernel = ctypes.WinDLL("kernel32", use_last_error=True)
            if not (kernel.VirtualLock if locked else kernel.VirtualUnlock)(region, size):
                raise ctypes.WinError(ctypes.get_last_error())  # type: ignore[attr-defined]
        else:
            libc = ctypes.CDLL(None, use_errno=True)
            if (libc.mlock if locked else libc.munlock)(region, size):
                code = ctypes.get_errno()
                raise OSError(code, f"{os.strerror(code)}. `ulimit -l` bounds locked memory.")
        self._is_locked = locked


def map_file(
    path_or_fd: str | os.PathLike[str] | int, offset: int = 0, length: int | None = None
) -> MappedFile:
    """Map `length` bytes at `offset`, read-only. Where mapping is unavailable they are read.

    A descriptor is duplicated, so the caller may close it.
    """
    number = os.dup(path_or_fd) if isinstance(path_or_fd, int) else os.open(path_or_fd, READ_FLAGS)
    descriptor = Descriptor(number)
    try:
        if not stat.S_ISREG(os.fstat(number).st_mode):
            raise UnsupportedError(f"{path_or_fd!r} is not a regular file, so it cannot be mapped.")
        return MappedFile(descriptor, offset, length)
    except BaseException:
        descriptor.close()
        raise


def _read(number: int, offset: int, target: memoryview) -> bool:
    if blob := blob_behind(number, "<mapped>", Meter()):
        return blob.read_blocking(offset, target)
    return read_run(number, [(offset, target)])


def _closed() -> ValueError:
    return ValueError("The mapping is closed.")


def _within(offset: int, length: int | None, size: int) -> int:
    if length is None:
        length = size - offset
    if offset < 0 or length < 0 or offset + length > size:
        raise ValueError(f"{length:,} bytes at offset {offset:,} do not lie within {size:,} bytes.")
    return length
