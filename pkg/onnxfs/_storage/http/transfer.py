"""One range of a file on its way here, over as many replies as it takes."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from operator import itemgetter
from time import perf_counter
from typing import Protocol

from onnxfs._storage.http.client import Patience
from onnxfs._storage.http.transport import NoReplyError, Reply
from onnxfs._vocabulary.errors import TransportError, quote
from onnxfs._vocabulary.limits import KIB, MIB
from onnxfs._vocabulary.ranges import Piece
from onnxfs._vocabulary.steps import Plan

_REPORT_SECONDS = 0.1


class RangesUnusable(Exception):  # noqa: N818
    """The file has to be downloaded whole. `reply` is that download, if it has begun."""

    def __init__(self, reply: Reply | None = None, *, warn: bool = True) -> None:
        self.reply = reply
        self.warn = warn


class File(Protocol):
    """What a transfer needs from its source."""

    label: str
    size: int

    def connect(self, start: int, stop: int | None) -> Plan[tuple[Reply, int]]:
        """A checked reply of the pinned version that covers `start`, and where its body stops."""


class Transfer:
    """Reads forward. A reply that is cut or short is followed by a request for the rest."""

    def __init__(
        self, file: File, start: int, stop: int | None, account: Callable[[int, int], None]
    ) -> None:
        self.position = start
        self.stop = stop
        self._file = file
        self._account = account
        self._reply: Reply | None = None
        self._reply_stop = self._size = 0
        self._started = perf_counter()

    @property
    def is_open(self) -> bool:
        return self._reply is not None

    def connect(self) -> Plan[Reply]:
        if self._reply is None:
            self._reply, self._reply_stop = yield from self._file.connect(self.position, self.stop)
            # A 200 reply is the only one there will be, so it has to serve every later read.
            is_whole = self.stop is None or self._reply.status == 200
            self.stop = self._file.size if is_whole else min(self.stop or 0, self._file.size)
        return self._reply

    def claim(self, pieces: list[Piece]) -> tuple[list[Piece], list[Piece]]:
        """The pieces that this transfer will pass, in order, and the others."""
        taken: list[Piece] = []
        others: list[Piece] = []
        position, stop = self.position, self.stop or 0
        for offset, target in sorted(pieces, key=itemgetter(0)):
            if position <= offset < stop:
                taken.append((offset, target[: stop - offset]))
                others.append((stop, target[stop - offset :]))
                position = offset + len(target)
            else:
                others.append((offset, target))
        return taken, others

    def read(self, pieces: list[Piece]) -> Plan[None]:
        """Fill pieces that lie in order between `position` and `stop`."""
        pending = deque(pieces)
        patience = Patience()
        while pending:
            if not self.is_open:
                self.position = pending[0][0]
            reply = yield from self.connect()
            before = reply.position
            # About ten steps a second keep progress moving at any bandwidth.
            rate = self._size / (perf_counter() - self._started + 1e-6)
            step = int(min(max(rate * _REPORT_SECONDS, 256 * KIB), 32 * MIB))
            batch, goal = _take(pending, min(before + step, self._reply_stop))
            yield from reply.fill(batch)
            self.position = reply.position
            self._size += reply.position - before
            self._account(before, reply.position - before)
            _drop_filled(pending, reply.position)
            if reply.position > before:
                patience = Patience()
            if reply.position == self._reply_stop:
                yield from self._finish(reply)
            if reply.position < goal or reply.position == before:
                self.close()
                yield from self._recover(reply, patience)

    def close(self) -> None:
        if reply := self._reply:
            self._reply = None
            reply.close()

    def _finish(self, reply: Reply) -> Plan[None]:
        """See the body end, which also frees the connection for the next request."""
        yield from reply.fill([(reply.position, memoryview(bytearray(1)))])
        self.close()
        if reply.position > self._reply_stop and reply.hides_headers:
            raise RangesUnusable  # The browser has inflated a body that CORS says nothing about.

    def _recover(self, reply: Reply, patience: Patience) -> Plan[None]:
        failure = reply.failure or NoReplyError("the host keeps ending its reply early.")
        try:
            yield from patience.after_silence(quote(self._file.label), failure)
        except TransportError:
            if reply.hides_headers and not failure.stalled:
                raise RangesUnusable from None  # A part of a gzip stream fails just like this.
            raise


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
