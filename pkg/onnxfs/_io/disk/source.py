"""A regular file, on disk or in Emscripten's file system."""

from __future__ import annotations

import errno
import os
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from onnxfs._base import platform
from onnxfs._base.cancellation import checkpoint
from onnxfs._base.limits import MIB
from onnxfs._base.locks import new_lock
from onnxfs._base.messages import changed, quote
from onnxfs._base.meter import Meter
from onnxfs._base.ranges import Piece, cut, extent, runs
from onnxfs._base.waiting import together
from onnxfs._io.disk.access import refused
from onnxfs._io.disk.descriptors import (
    LARGEST_GAP,
    MOST_PIECES,
    READ_FLAGS,
    Descriptor,
    Identity,
    SingleUse,
    map_descriptor,
    read_bytes,
    read_run,
)
from onnxfs._io.source import Source, closed_error

if TYPE_CHECKING:
    from onnxfs._io.browser.blob import BlobSource

_STEP = 4 * MIB
"""One thread's turn: long enough to hide its overhead, short enough to share the work evenly."""

_GONE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENXIO)

_mapping_lock = new_lock()


class FileSource(Source):
    """Reads go to the descriptor that was checked, so it does not matter what the path becomes.

    Where the process cannot spare a descriptor, the source opens the file for each read, and
    checks that it is still the same file.
    """

    def __init__(self, label: str, identity: Identity, meter: Meter, path: str | None) -> None:
        super().__init__(label, identity.size, meter)
        self.identity = identity
        self.path = path
        self._descriptor: Descriptor | None = None
        self._reopen: Callable[[], int] | None = partial(os.open, path or "", READ_FLAGS)
        self._behind: Source | None = None
        self._mapping: memoryview | None = None

    @classmethod
    def adopt(
        cls,
        label: str,
        number: int,
        meter: Meter,
        path: str | None = None,
        reopen: Callable[[], int] | None = None,
        status: os.stat_result | None = None,
    ) -> FileSource:
        """Take over an open regular file.

        `path` lets it be found again, by another process too. `reopen` finds it more surely.
        `status` is that of the open file, if the caller has it.
        """
        descriptor = Descriptor(number)
        source = cls(label, Identity.of(status or os.fstat(number)), meter, path)
        if behind := blob_behind(number, label, meter):
            source._behind, source.read_ahead = behind, behind.read_ahead
            source.block_size = behind.block_size
        if not source.size:
            # JupyterLite's drive has reported zero for files that have content.
            source.size = os.lseek(number, 0, os.SEEK_END)
        if path is None or descriptor.keep():
            source._descriptor = descriptor
        else:
            descriptor.close()
            source._reopen = reopen or source._reopen
        return source

    @property
    def version(self) -> str:
        return repr(tuple(self.identity))

    @property
    def is_kept_open(self) -> bool:
        return self._descriptor is not None

    def __reduce__(self) -> tuple[Any, ...]:
        if self.path is None:
            return super().__reduce__()
        return FileSource, (self.label, self.identity, self.meter, self.path)

    async def read(self, pieces: list[Piece]) -> None:
        if self._behind:
            await self._behind.read(pieces)
            return
        with self._opened() as number:
            # For a model with a file for each small tensor, planning would cost more than reading.
            if len(pieces) == 1 and 0 < len(pieces[0][1]) < _STEP:
                await self._read_batch(number, pieces)
            else:
                await self._read_in_batches(number, pieces)
            self._check(number)

    async def peek(self, offset: int, length: int) -> bytes:
        if self._behind:
            return await self._behind.peek(offset, length)
        with self._opened() as number:
            data = read_bytes(number, offset, length)
        if len(data) < length:
            raise changed(self.label)
        self._account(offset, length)
        return data

    async def confirm(self) -> None:
        if self._behind:
            await self._behind.confirm()
            return
        with self._opened() as number:
            self._check(number)

    def view(self, offset: int, length: int) -> memoryview | None:
        # A mapping holds a descriptor of its own, so only a file that is kept open has one.
        if not (platform.CAN_MAP and self._descriptor and length):
            return None
        with _mapping_lock, self._descriptor as number:
            self._check(number)
            if self._mapping is None:
                self._mapping = map_descriptor(number, 0, self.size)
            return None if self._mapping is None else self._mapping[offset : offset + length]

    def close(self) -> None:
        if self._descriptor:
            self._descriptor.close()
        self._behind = self._mapping = self._reopen = None

    async def _read_in_batches(self, number: int, pieces: list[Piece]) -> None:
        batches = [
            run[first : first + MOST_PIECES]
            for run in runs(cut(pieces, _STEP), LARGEST_GAP, _STEP)
            for first in range(0, len(run), MOST_PIECES)
        ]
        size = sum(stop - start for start, stop in map(extent, batches))
        width = min(platform.THREADS, 1 + size // _STEP)
        await together([self._read_batch(number, batch) for batch in batches], width)

    async def _read_batch(self, number: int, batch: list[Piece]) -> None:
        checkpoint()
        if not read_run(number, batch):
            raise changed(self.label)
        start, stop = extent(batch)
        self._account(start, stop - start)

    def _opened(self) -> Descriptor:
        """To be entered at once, and not kept."""
        if self._descriptor:
            return self._descriptor
        if (reopen := self._reopen) is None:
            raise closed_error()
        try:
            descriptor = SingleUse(number := reopen())
        except OSError as error:
            if error.errno in _GONE:
                raise changed(self.label) from None
            raise refused(quote(self.label), error) from None
        if not self.identity.is_of(number):
            descriptor.close()
            raise changed(self.label)
        return descriptor

    def _check(self, number: int) -> None:
        if not self.identity.is_of(number):
            raise changed(self.label)


def blob_behind(descriptor: int, label: str, meter: Meter) -> BlobSource | None:
    """What to read in place of an open file that only wraps a Blob, as on WORKERFS.

    Read through its descriptor, a picked file that has since changed would end the interpreter.
    """
    if not platform.HAS_JAVASCRIPT:
        return None
    from onnxfs._base import host

    if (js_blob := host.blob_behind(descriptor)) is None:
        return None
    from onnxfs._io.browser.blob import BlobSource

    return BlobSource(label, js_blob, js_blob.size, meter)
