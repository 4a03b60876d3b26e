"""A file on an HTTP host, pinned to the version that answered first."""

from __future__ import annotations

from contextlib import closing
from functools import partial
from time import perf_counter
from typing import Any

from onnxfs._storage.http import replies
from onnxfs._storage.http.address import Address
from onnxfs._storage.http.client import Client
from onnxfs._storage.http.download import SMALL_FILE, download
from onnxfs._storage.http.identity import Identity
from onnxfs._storage.http.pinned import (
    UNKNOWN,
    PinnedFile,
    RangesUnusable,
    closed_on_failure,
    plain_length,
)
from onnxfs._storage.http.route import Route
from onnxfs._storage.http.transfer import Transfer
from onnxfs._storage.http.transport import Reply
from onnxfs._storage.pickling import PickleGuard
from onnxfs._storage.platform import CONNECTIONS
from onnxfs._storage.remote import Origin
from onnxfs._storage.source import Source
from onnxfs._vocabulary.errors import changed
from onnxfs._vocabulary.limits import KIB, MIB
from onnxfs._vocabulary.locks import new_lock
from onnxfs._vocabulary.ranges import Piece, extent, runs
from onnxfs._vocabulary.steps import Plan, acquire, together

_LONGEST_REQUEST = 64 * MIB
"""Past this, a read is shared between connections."""

_BUFFERED = 256 * KIB
"""A browser takes in a body this short unread, so that it occupies no connection."""


class HttpSource(Origin):
    """Reads by ranges, or from a copy of the whole file if the host's ranges cannot be used.

    No request is made while a long reply lies unread: six of those would stop a browser.
    """

    def __init__(self, address: Address, client: Client) -> None:
        self._file = PinnedFile(Route(address, client))
        self.label, self.meter, self.link = self._file.label, client.meter, client.link
        self._client = client
        self._connections = client.connections
        self._pickle_guard = client.pickle_guard(address)
        self._hides_version = False
        """Whether a reply shows neither its file's size nor an ETag."""
        self._expected: Transfer | None = None
        self._copy: Source | None = None
        self._swapping = new_lock()
        self._alone = new_lock()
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
        identity = self._file.identity
        if self._copy or not (identity and identity.may_be_cached and any(identity.validators)):
            return None
        # A fresh signature on the same file is no new version. Any other query may name a file.
        query = self._file.route.address.unsigned_query
        return repr((self.label, query, self.size, *identity.validators)) + identity.variant

    def is_newer_than(self, model: Origin) -> Plan[bool]:
        if not isinstance(model, HttpSource):
            return False
        return (yield from self._connections.use(self._file.is_newer_than(model._file)))

    def pin(self) -> Plan[None]:
        yield from self.expect(0, 1)
        # Reading the byte that was asked for keeps the connection.
        if (first := self._swap(None)) and first.is_open:
            yield from self._read_once(first, first.claim([(0, memoryview(bytearray(1)))])[0])

    def expect(self, start: int, stop: int | None) -> Plan[None]:
        if self.pinned:
            self._leave(self._transfer(start, stop))
            return
        yield from acquire(self._alone)
        try:
            if not self.pinned:
                yield from self._connections.use(self._meet(start, stop))
        except RangesUnusable:
            self._file.identity = None
            yield from self._connections.use(self._download())
        finally:
            self._alone.release()

    def settle(self) -> None:
        self._leave(None)

    def read(self, pieces: list[Piece]) -> Plan[None]:
        if not self._copy:
            try:
                return (yield from self._read_ranges(pieces))
            except RangesUnusable:
                yield from acquire(self._alone)
            try:
                if not self._copy:
                    yield from self._connections.use(self._download())
            finally:
                self._alone.release()
        if not self._copy or any(at + len(target) > self.size for at, target in pieces):
            raise changed(self.label)
        return (yield from self._copy.read(pieces))

    def confirm(self) -> Plan[None]:
        is_downloaded = self.is_local or not self.size
        return self._connections.use(self._file.confirm(is_downloaded=is_downloaded))

    def close(self) -> None:
        self.settle()
        if self._copy:
            self._copy.close()

    def _meet(self, start: int, stop: int | None) -> Plan[None]:
        """Learn size and identity from a first reply, whose body is left for the next read."""
        file = self._file
        reply = yield from file.first(replies.byte_range(start, stop))
        with closed_on_failure(reply):
            if reply.status == 200:
                return (yield from self._meet_whole(reply, start, stop))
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
                yield from file.measure(guess)
        transfer = self._transfer(start, stop)
        if reply_stop is not None:
            transfer.adopt(reply, reply_stop)
        return self._leave(transfer)

    def _meet_whole(self, reply: Reply, start: int, stop: int | None) -> Plan[None]:
        length = plain_length(reply)
        # A host that has ranges may well answer one that covers the file with the file.
        asked_for_all = not start and length is not None and length <= (stop or length)
        is_fair = asked_for_all and reply.header("accept-ranges") == "bytes"
        if not (self._client.single_pass and length and length >= SMALL_FILE):
            return (yield from self._download(reply, warn=not is_fair))
        # The only pass over the file needs no copy of it.
        if not is_fair:
            self._client.warn_of_downloads(self.label)
        self._file.size = length
        transfer = self._transfer(0, length)
        transfer.adopt(reply, length)
        return self._leave(transfer)

    def _download(self, reply: Reply | None = None, *, warn: bool = True) -> Plan[None]:
        self._copy = copy = yield from download(self, self._file, reply)
        self._file.size = copy.size
        if warn and copy.size:
            self._client.warn_of_downloads(self.label)

    def _read_ranges(self, pieces: list[Piece]) -> Plan[None]:
        # Reading through a gap takes link time. Another request takes one of the connections.
        gap = max(self.link.round_trip_bytes // CONNECTIONS, 32 * KIB)
        started, before = perf_counter(), self.meter.stats.bytes
        expected = self._swap(None)
        taken, others = expected.claim(pieces) if expected else ([], pieces)
        plans = [
            self._read_once(self._transfer(*extent(run)), run)
            for run in runs(others, gap, _LONGEST_REQUEST)
        ]
        if plans and self._hides_version and self.may_be_compressed:
            size_check = self._file.confirm(is_downloaded=False, from_start=False)
            plans.append(self._connections.use(size_check))
        if expected:
            # An open transfer has already paid its round trip.
            started -= self.link.latency if expected.is_open else 0
            plans.insert(0, (self._read_once if plans else self._read_on)(expected, taken))
        try:
            yield from together(plans, CONNECTIONS)
        except BaseException:
            if expected:
                expected.close()
            raise
        self.link.transferred(self.meter.stats.bytes - before, perf_counter() - started)
        if expected:
            self._leave(expected)

    def _read_on(self, transfer: Transfer, pieces: list[Piece]) -> Plan[None]:
        return self._connections.use(transfer.read(pieces), is_connected=transfer.is_open)

    def _read_once(self, transfer: Transfer, pieces: list[Piece]) -> Plan[None]:
        with closing(transfer):
            yield from self._read_on(transfer, pieces)

    def _transfer(self, start: int, stop: int | None) -> Transfer:
        return Transfer(self._file, start, stop, partial(self._account, requests=0))

    def _swap(self, transfer: Transfer | None) -> Transfer | None:
        with self._swapping:
            previous, self._expected = self._expected, transfer
        return previous

    def _leave(self, transfer: Transfer | None) -> None:
        """Leave a transfer for the next read to take up, in place of any other."""
        if previous := self._swap(transfer):
            previous.close()


def _restore(guard: PickleGuard, address: Address, client: Client) -> HttpSource:
    source = HttpSource(address, client)
    source._pickle_guard = guard
    return source
