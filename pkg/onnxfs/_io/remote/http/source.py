"""A file on an HTTP host, pinned to the version that answered first."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from onnxfs._base.limits import KIB
from onnxfs._base.messages import changed
from onnxfs._base.ranges import Piece
from onnxfs._base.waiting import JobLock
from onnxfs._io.remote.http import replies
from onnxfs._io.remote.http.address import Address
from onnxfs._io.remote.http.client import Client
from onnxfs._io.remote.http.forward import ForwardReader
from onnxfs._io.remote.http.identity import Identity
from onnxfs._io.remote.http.pinned import (
    UNKNOWN,
    PinnedFile,
    RangesUnusable,
    closed_on_failure,
    plain_length,
)
from onnxfs._io.remote.http.ranges import RangeReader
from onnxfs._io.remote.http.route import Route
from onnxfs._io.remote.http.transfer import Transfers
from onnxfs._io.remote.http.transport import Reply
from onnxfs._io.remote.origin import Origin
from onnxfs._io.remote.pickling import PickleGuard
from onnxfs._io.source import Source

_BUFFERED = 256 * KIB
"""A browser takes in a body this short unread, so that it occupies no connection."""


class HttpSource(Origin):
    """Reads by ranges, or from a copy of the whole file if the host's ranges cannot be used."""

    def __init__(self, address: Address, client: Client) -> None:
        self._file = PinnedFile(Route(address, client))
        self.label, self.meter, self.link = self._file.label, client.meter, client.link
        self._client = client
        self._connections = client.connections
        self._pickle_guard = client.pickle_guard(address)
        self._hides_version = False
        """Whether a reply shows neither its file's size nor an ETag."""
        self._transfers = Transfers(self._file)
        self._ranges = RangeReader(self._transfers)
        self._copy: Source | None = None
        self._setup_lock = JobLock()
        """Held to pin or download the file, so that concurrent reads do either only once."""

    def __reduce__(self) -> tuple[Any, ...]:
        file = self._file
        arguments = self._pickle_guard, file.route.address, self._client
        return _restore, arguments, (file.size, file.identity, self._hides_version)

    def __setstate__(self, pin: tuple[int, Identity | None, bool]) -> None:
        self._file.size, self._file.identity, self._hides_version = pin

    @property
    def size(self) -> int:  # type: ignore[override]
        return self._file.size

    @property
    def pinned(self) -> bool:
        return self.size != UNKNOWN

    @property
    def is_local(self) -> bool:
        return self._copy is not None

    @property
    def modified(self) -> int | None:
        return self._file.dates.modified if self._file.dates else None

    @property
    def version(self) -> str | None:
        # Unlike a range, a download does not wait out the second in which its file may change.
        if self.is_local and self._file.host_of_unsettled_date():
            return None
        return self._file.version(self.size)

    @property
    def cache_key(self) -> str | None:
        return self.version if self._file.may_be_cached else None

    async def is_newer_than(self, model: Origin) -> bool:
        if not isinstance(model, HttpSource):
            return False
        return await self._connections.use(self._file.is_newer_than(model._file))

    async def pin(self) -> None:
        await self.open_stream(0, 1)
        with suppress(RangesUnusable):  # If that lasts, the first read downloads the file.
            await self._ranges.finish_first_byte()

    async def open_stream(self, start: int, stop: int | None) -> None:
        if self.pinned:
            self._ranges.open_stream(start, stop)
            return
        async with self._setup_lock:
            try:
                if not self.pinned:
                    await self._connections.use(self._first_request(start, stop))
            except RangesUnusable:
                self._file.identity = None
                await self._connections.use(self._download())

    def close_stream(self) -> None:
        self._ranges.keep(None)

    async def read(self, pieces: list[Piece]) -> None:
        if not self._copy:
            is_unsure = self._hides_version and self.may_be_compressed
            with suppress(RangesUnusable):
                return await self._ranges.read(pieces, self._check_size if is_unsure else None)
            async with self._setup_lock:
                if not self._copy:
                    await self._connections.use(self._download())
        if not self._copy or any(at + len(target) > self.size for at, target in pieces):
            raise changed(self.label)
        return await self._copy.read(pieces)

    async def confirm(self) -> None:
        is_downloaded = self.is_local or not self.size
        await self._connections.use(self._file.confirm(is_downloaded=is_downloaded))

    def close(self) -> None:
        self.close_stream()
        if self._copy:
            self._copy.close()

    async def _first_request(self, start: int, stop: int | None) -> None:
        """Learn size and identity from a first reply, whose body is left for the next read."""
        file = self._file
        reply = await file.first(replies.byte_range(start, stop))
        self.is_labelled_html = "html" in (reply.header("content-type") or "").lower()
        with closed_on_failure(reply):
            if reply.status == 200:
                return await self._start_without_ranges(reply, start, stop)
            self.may_be_compressed = reply.hides_headers
            self._hides_version = not (reply.header("content-range") or reply.header("etag"))
            # A 416 is for a range that starts past the end.
            reply_stop = None if reply.status == 416 else file.accept(reply, start, stop)
            if not self.pinned:
                if not reply.streams:
                    raise RangesUnusable  # Measuring would bring the whole file in any case.
                guess = reply_stop if stop is None or (reply_stop or stop) < stop else None
                if reply_stop is None or reply_stop - start > _BUFFERED:
                    reply.close()
                    reply_stop = None
                await file.measure(guess)
        stream = ForwardReader(self._transfers, start, stop)
        if reply_stop is not None:
            stream.adopt(reply, reply_stop)
        return self._ranges.keep(stream)

    async def _start_without_ranges(self, reply: Reply, start: int, stop: int | None) -> None:
        from onnxfs._io.remote.http.download import SMALL_FILE

        if replies.may_be_only_the_range(reply.header, start, stop):
            raise RangesUnusable
        length = plain_length(reply)
        # A host that has ranges may well answer one that covers the file with the file.
        asked_for_all = not start and length is not None and length <= (stop or length)
        has_ranges = asked_for_all and reply.header("accept-ranges") == "bytes"
        if not (self._client.single_pass and length and length >= SMALL_FILE):
            return await self._download(reply, warn=not has_ranges)
        # The only pass over the file needs no copy of it.
        if not has_ranges:
            self._client.warn_of_downloads(self.label)
        self._file.size = length
        self._transfers.has_ranges = has_ranges
        stream = ForwardReader(self._transfers, 0, stop and length)
        stream.adopt(reply, length)
        return self._ranges.keep(stream)

    async def _download(self, reply: Reply | None = None, *, warn: bool = True) -> None:
        from onnxfs._io.remote.http.download import download

        self._copy = copy = await download(self, self._file, reply)
        self._file.size = copy.size
        if warn and copy.size:
            self._client.warn_of_downloads(self.label)

    async def _check_size(self) -> None:
        await self._connections.use(self._file.confirm(is_downloaded=False, from_start=False))


def _restore(guard: PickleGuard, address: Address, client: Client) -> HttpSource:
    source = HttpSource(address, client)
    source._pickle_guard = guard
    return source
