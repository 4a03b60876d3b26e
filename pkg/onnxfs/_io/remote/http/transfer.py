"""One range of a file on its way here, over as many replies as it takes."""

from __future__ import annotations

from bisect import bisect_left
from collections import deque
from operator import itemgetter
from time import perf_counter

from onnxfs._base import platform
from onnxfs._base.driver import is_awaited
from onnxfs._base.limits import KIB, MIB
from onnxfs._base.messages import quote
from onnxfs._base.ranges import Piece
from onnxfs._io.remote.http.client import RetryPolicy
from onnxfs._io.remote.http.pinned import PinnedFile, RangesUnusable
from onnxfs._io.remote.http.transport import NoReplyError, Reply
from onnxfs.errors import TransportError

_REPORT_SECONDS = 0.1


class Transfers:
    """Makes the transfers of one file, and holds what they have shown of its ranges."""

    def __init__(self, file: PinnedFile) -> None:
        client = file.route.client
        self.file = file
        self.link, self.meter, self.connections = client.link, client.meter, client.connections
        self.has_ranges = True
        self.is_shifted = False
        """Whether two replies have given different bytes for one place."""
        self.agrees_with_start = False
        """Whether a range has been held against a reply from the first byte."""

    @property
    def may_split(self) -> bool:
        """Whether parts could be read at once, and be known to be of one version."""
        identity = self.file.identity
        if self.is_shifted or not (self.has_ranges and identity and any(identity.validators)):
            return False
        return not platform.IN_EMSCRIPTEN or is_awaited.get() or platform.can_suspend()

    def new(self, start: int, stop: int) -> Transfer:
        return Transfer(self, start, stop)

    def account(self, offset: int, length: int) -> None:
        self.meter.count(0, length)
        self.meter.arrived(self.file.label, self.file.size, offset, length)

    def shifted_error(self) -> TransportError:
        return TransportError(
            f"{quote(self.file.label)} gives different bytes for the same place, so its ranges "
            "cannot be trusted. Download the file and open the copy."
        )


class Transfer:
    """Reads forward. A reply that is cut or short is followed by a request for the rest."""

    def __init__(self, transfers: Transfers, start: int, stop: int) -> None:
        self.waited = 0.0
        """Seconds from the first request to its headers."""
        self._position, self._stop = start, stop
        self._transfers = transfers
        self._file = file = transfers.file
        self._reply: Reply | None = None
        self._reply_stop = self._moved = 0
        self._started = perf_counter()
        self._longest_request = file.size
        """Shrinks while replies are cut, since `fetch` drops what came just before a cut."""

    @property
    def is_open(self) -> bool:
        return self._reply is not None

    def adopt(self, reply: Reply, reply_stop: int) -> None:
        """Go on with a reply that has been checked, and has reached this transfer's position."""
        self._reply, self._reply_stop = reply, reply_stop

    async def read(self, pieces: list[Piece]) -> None:
        """Fill pieces that this transfer will pass, in order. None may be empty."""
        await self._transfers.connections.use(self._read(pieces), is_connected=self.is_open)

    async def _read(self, pieces: list[Piece]) -> None:
        pending = deque(pieces)
        retries = RetryPolicy()
        while pending:
            reply = self._reply or await self._connect(pending[0][0])
            before = reply.position
            batch, goal = _take(pending, min(before + self._step(), self._reply_stop))
            await reply.fill(batch)
            self._position = position = reply.position
            self._moved += position - before
            self._transfers.account(before, position - before)
            _drop_filled(pending, position)
            if position > before:
                retries = RetryPolicy()
            else:
                self._longest_request = max((self._reply_stop - position) // 16, 32 * KIB)
            if position < goal or position == before:
                await self._recover(reply, retries)
            elif position == self._reply_stop:
                await self._finish(reply)

    def close(self) -> None:
        """Hang up. A later read would ask again."""
        if reply := self._reply:
            self._reply = None
            reply.close()

    async def _connect(self, start: int) -> Reply:
        if self._transfers.is_shifted:
            if self._position:
                raise self._transfers.shifted_error()
            start = 0
        stop = min(self._stop, start + self._longest_request)
        asked = perf_counter()
        reply, reply_stop = await self._file.connect(start, stop)
        self.waited = self.waited or perf_counter() - asked
        self.adopt(reply, reply_stop)
        return reply

    def _step(self) -> int:
        """About ten steps a second keep progress moving at any bandwidth."""
        rate = self._moved / (perf_counter() - self._started + 1e-6)
        return int(min(max(rate * _REPORT_SECONDS, 256 * KIB), 32 * MIB))

    async def _finish(self, reply: Reply) -> None:
        """See the body end, which also frees the connection for the next request."""
        await reply.fill([(reply.position, memoryview(bytearray(1)))])
        self.close()
        self._longest_request += self._longest_request // 4
        if reply.position > self._reply_stop:
            await self._suspect_compression(reply)
            raise TransportError(
                f"{quote(self._file.label)} sends more than the range that it names, so its "
                "bytes cannot be trusted. Download the file and open the copy."
            )

    async def _recover(self, reply: Reply, retries: RetryPolicy) -> None:
        self.close()
        failure = reply.failure or NoReplyError("the host keeps ending its reply early.")
        try:
            await retries.after_silence(quote(self._file.label), failure)
        except TransportError:
            if not failure.stalled:
                await self._suspect_compression(reply)
            raise

    async def _suspect_compression(self, reply: Reply) -> None:
        """A browser inflates a body even if CORS hides that it was compressed."""
        if reply.hides_headers and not await self._file.ends_at(self._file.size):
            raise RangesUnusable


def split_at(pieces: list[Piece], offset: int) -> tuple[list[Piece], list[Piece]]:
    """Of pieces that are in order, the bytes before `offset` and the rest."""
    index = bisect_left(pieces, offset, key=itemgetter(0))
    before, after = pieces[:index], pieces[index:]
    if before:
        start, target = before[-1]
        if start + len(target) > offset:
            before[-1] = start, target[: offset - start]
            after.insert(0, (offset, target[offset - start :]))
    return before, after


def _take(pending: deque[Piece], stop: int) -> tuple[list[Piece], int]:
    """The pending pieces up to `stop`, and the position at which they are all filled."""
    batch: list[Piece] = []
    for offset, target in pending:
        if offset >= stop:
            # An empty piece moves through a gap.
            return [*batch, (stop, target[:0])], stop
        batch.append((offset, target[: stop - offset]))
    offset, target = batch[-1]
    return batch, offset + len(target)


def _drop_filled(pending: deque[Piece], position: int) -> None:
    while pending and pending[0][0] < position:
        offset, target = pending.popleft()
        if offset + len(target) > position:
            pending.appendleft((position, target[position - offset :]))
