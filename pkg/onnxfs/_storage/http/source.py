"""A file on an HTTP host, pinned to the version that answered first."""

from __future__ import annotations

import warnings
from contextlib import closing
from functools import partial
from threading import Lock
from time import perf_counter
from typing import Any

from onnxfs._storage.http import replies
from onnxfs._storage.http.address import Address
from onnxfs._storage.http.client import Client, Route
from onnxfs._storage.http.download import download
from onnxfs._storage.http.replies import Validators
from onnxfs._storage.http.transfer import RangesUnusable, Transfer
from onnxfs._storage.http.transport import Reply
from onnxfs._storage.platform import CONNECTIONS
from onnxfs._storage.remote import Origin
from onnxfs._storage.source import Source
from onnxfs._vocabulary.errors import TransportError, changed, quote
from onnxfs._vocabulary.limits import KIB, MIB
from onnxfs._vocabulary.ranges import Piece, extent, runs
from onnxfs._vocabulary.steps import Plan, acquire, together

_UNKNOWN = -1
_LONGEST_REQUEST = 64 * MIB
"""Past this, a read is shared between connections."""


class HttpSource(Origin):
    """Sends nothing but GET with one plain range, so a browser needs no preflight.

    Identity is checked on each reply, since the conditional headers would need one.
    """

    def __init__(self, address: Address, client: Client) -> None:
        super().__init__(str(address), _UNKNOWN, client.meter)
        self.link = client.link
        self._client = client
        self._route = Route(address, client)
        self._validators: Validators | None = None
        self._waiting: Transfer | None = None
        self._copy: Source | None = None
        self._lock = Lock()
        self._first_contact = Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        pin = {"size": self.size, "_validators": self._validators}
        return HttpSource, (self._route.address, self._client), pin

    @property
    def pinned(self) -> bool:
        return self.size != _UNKNOWN

    @property
    def is_local(self) -> bool:
        return self._copy is not None

    @property
    def version(self) -> str | None:
        if self._copy or not (self._validators and any(self._validators)):
            return None
        # A fresh signature on the same file is no new version. Any other query may name a file.
        address = self._route.address
        return repr((str(address), address.unsigned_query, self.size, *self._validators))

    def expect(self, start: int, stop: int | None) -> Plan[None]:
        # One at a time, so that a host that ignores ranges is downloaded from once.
        yield from acquire(self._first_contact)
        try:
            if not self._copy:
                yield from self._park(self._transfer(start, stop))
        except RangesUnusable as unusable:
            yield from self._download(unusable)
        finally:
            self._first_contact.release()

    def settle(self) -> None:
        if transfer := self._swap_waiting(None):
            transfer.close()

    def read(self, pieces: list[Piece]) -> Plan[None]:
        if not self._copy:
            try:
                return (yield from self._read_ranges(pieces))
            except RangesUnusable as unusable:
                yield from acquire(self._first_contact)
                try:
                    yield from self._download(unusable)
                finally:
                    self._first_contact.release()
        if not self._copy or any(at + len(target) > self.size for at, target in pieces):
            raise changed(self.label)
        return (yield from self._copy.read(pieces))

    def confirm(self) -> Plan[None]:
        reply = yield from self._route.get("bytes=0-0", from_start=True)
        with closing(reply):
            self._pin(reply)
            if reply.status == 206 and not self._copy:
                self._pin_size(self._extent(reply, 0, 1).size)
                yield from reply.fill([(0, memoryview(bytearray(2)))])

    def close(self) -> None:
        self.settle()
        if self._copy:
            self._copy.close()

    def connect(self, start: int, stop: int | None) -> Plan[tuple[Reply, int]]:
        """A checked reply of the pinned version that covers `start`, and where its body stops."""
        if self._route.address.origin in self._client.compressing_origins:
            raise RangesUnusable
        reply = yield from self._route.get(f"bytes={start}-{'' if stop is None else stop - 1}")
        try:
            reply_stop = self._accept(reply, start, stop)
        except RangesUnusable as unusable:
            if unusable.reply is None:
                reply.close()
            raise
        except BaseException:
            reply.close()
            raise
        if reply_stop is not None and self.pinned:
            return reply, reply_stop
        # The size is still unknown. The length of an open-ended reply tells it.
        reply.close()
        if stop is None and not start:
            raise RangesUnusable(warn=reply.status != 416)
        return (yield from self.connect(0 if reply.status == 416 or stop is None else start, None))

    def _accept(self, reply: Reply, start: int, stop: int | None) -> int | None:
        if reply.status == 416:
            if self.pinned:
                raise changed(self.label)
            return None
        self._pin(reply)
        if reply.status == 200:
            return self._accept_whole(reply, start, stop)
        if replies.is_encoded(reply.header):
            raise RangesUnusable
        reply.position = start
        self.may_be_compressed = reply.hides_headers
        reply_stop, size = self._extent(reply, start, stop)
        self._pin_size(size)
        return reply_stop or self.size

    def _accept_whole(self, reply: Reply, start: int, stop: int | None) -> int:
        """A 200 reply will do as it is for a first and only pass, if its length is the file's."""
        length = replies.content_length(reply.header)
        asked_for_all = not start and (stop is None or (length or stop + 1) <= stop)
        warn = not asked_for_all or reply.header("accept-ranges") != "bytes"
        opaque = reply.hides_headers or replies.is_encoded(reply.header)
        if self.pinned or not self._client.single_pass or length is None or opaque:
            raise RangesUnusable(reply, warn=warn)
        if warn:
            self._warn()
        self.size = length
        return length

    def _extent(self, reply: Reply, start: int, stop: int | None) -> replies.Extent:
        try:
            return replies.partial_extent(reply.header, start, stop, hidden=reply.hides_headers)
        except TransportError as error:
            raise error.about(quote(self.label)) from None

    def _pin(self, reply: Reply) -> None:
        validators = Validators.of(reply.header)
        if self._validators is None:
            self._validators = validators
        elif self._validators.contradict(validators):
            raise changed(self.label)

    def _pin_size(self, size: int | None) -> None:
        if size is not None:
            if self.pinned and size != self.size:
                raise changed(self.label)
            self.size = size

    def _transfer(self, start: int, stop: int | None) -> Transfer:
        return Transfer(self, start, stop, partial(self._account, requests=0))

    def _swap_waiting(self, transfer: Transfer | None) -> Transfer | None:
        with self._lock:
            previous, self._waiting = self._waiting, transfer
        return previous

    def _park(self, transfer: Transfer) -> Plan[None]:
        """Leave an open transfer for the next read to take up."""
        reply = yield from transfer.connect()
        transfer.position = reply.position
        if previous := self._swap_waiting(transfer):
            previous.close()

    def _read_ranges(self, pieces: list[Piece]) -> Plan[None]:
        # Reading through a gap takes link time. Another request takes one of the connections.
        gap = max(self.link.round_trip_bytes // CONNECTIONS, 32 * KIB)
        plans = []
        waiting = self._swap_waiting(None)
        try:
            if waiting:
                taken, pieces = waiting.claim(pieces)
                plans.append(waiting.read(taken))
            plans += [self._read_run(run) for run in runs(pieces, gap, _LONGEST_REQUEST)]
            started, before = perf_counter(), self.meter.stats.bytes
            yield from together(plans, CONNECTIONS)
            # A waiting transfer has already paid its round trip.
            spent = perf_counter() - started + (self.link.latency if waiting else 0)
            self.link.transferred(self.meter.stats.bytes - before, spent)
            if waiting and waiting.is_open:
                waiting = self._swap_waiting(waiting)
        finally:
            if waiting:
                waiting.close()

    def _read_run(self, run: list[Piece]) -> Plan[None]:
        with closing(self._transfer(*extent(run))) as transfer:
            yield from transfer.read(run)

    def _download(self, unusable: RangesUnusable) -> Plan[None]:
        reply = unusable.reply
        if self._copy:
            if reply:
                reply.close()
            return
        if reply is None:
            # The ranges were of compressed bytes, and so were the size and validators.
            if unusable.warn:
                self._client.compressing_origins.add(self._route.address.origin)
            self._validators = self._validators and self._validators._replace(etag=None)
        copy = yield from download(self, self._route, reply, self._pin)
        if reply and self.pinned and copy.size != self.size:
            copy.close()
            raise changed(self.label)
        self._copy, self.size = copy, copy.size
        if unusable.warn:
            self._warn()

    def _warn(self) -> None:
        if not self._client.has_warned:
            self._client.has_warned = True
            warnings.warn(
                f"The host of {quote(self.label)} does not serve byte ranges, so files are "
                "downloaded whole. Use a host that supports Range to read only what you ask for.",
                RuntimeWarning,
                stacklevel=2,
            )
