"""Lets through only replies that carry the version of a file that answered first."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from onnxfs._storage.http import replies
from onnxfs._storage.http.client import Route
from onnxfs._storage.http.replies import Validators
from onnxfs._storage.http.transport import Reply
from onnxfs._vocabulary.errors import MissingDataError, TransportError, changed, quote
from onnxfs._vocabulary.steps import Plan

UNKNOWN = -1


class RangesUnusable(Exception):  # noqa: N818
    """The file has to be downloaded whole."""


@contextmanager
def closed_on_failure(reply: Reply) -> Iterator[None]:
    try:
        yield
    except BaseException:
        reply.close()
        raise


class PinnedFile:
    """Sends nothing but GET with one plain range, so a browser needs no preflight.

    Identity is checked on each reply, since the conditional headers would need one.
    """

    def __init__(self, route: Route) -> None:
        self.route = route
        self.label = str(route.address)
        self.size = UNKNOWN
        self.validators = Validators()

    def get(self, byte_range: str | None, *, from_start: bool = False) -> Plan[Reply]:
        """A reply that nothing in its validators shows to be of another version."""
        try:
            reply = yield from self.route.get(byte_range, from_start=from_start)
        except MissingDataError:
            if self.size == UNKNOWN:
                raise
            raise changed(self.label) from None
        # The validators of a compressed part may be the compressor's, and an error has its own.
        if reply.status == 200 or (reply.status == 206 and not replies.is_encoded(reply.header)):
            seen = Validators.of(reply.header)
            if self.validators.contradict(seen):
                reply.close()
                raise changed(self.label)
            self.validators = self.validators.completed_by(seen)
        return reply

    def connect(self, start: int, stop: int) -> Plan[tuple[Reply, int]]:
        """A reply that begins at `start`, and where its body stops."""
        reply = yield from self.get(replies.byte_range(start, stop))
        with closed_on_failure(reply):
            if reply.status == 416 and not replies.is_encoded(reply.header):
                raise changed(self.label)
            reply_stop = self.accept(reply, start, stop)
        return reply, stop if reply_stop is None else reply_stop

    def accept(self, reply: Reply, start: int, stop: int | None) -> int | None:
        """Check a reply to a range, and pin the size that it gives. Returns where it stops."""
        if reply.status != 206 or replies.is_encoded(reply.header):
            raise RangesUnusable
        try:
            extent = replies.partial_extent(reply.header, start, stop, hidden=reply.hides_headers)
        except TransportError as error:
            raise error.about(quote(self.label)) from None
        self._pin_size(extent.size)
        reply.position = start
        return extent.stop

    def measure(self, guess: int | None) -> Plan[None]:
        """Find the size that a reply did not give: where a range without an end stops."""
        if guess is None:
            with closing((yield from self.get(replies.byte_range(0, None)))) as reply:
                guess = self.accept(reply, 0, None)
        if self.size == UNKNOWN:
            if not guess or not (yield from self.ends_at(guess)):
                raise RangesUnusable
            self.size = guess

    def ends_at(self, size: int) -> Plan[bool]:
        """Whether ranges end at `size`. Not so if the host cuts them short or compresses them."""
        return (yield from self._look_past(size)) == size

    def confirm(self, *, is_downloaded: bool) -> Plan[None]:
        """Raise if the URL that the caller named now leads to another version."""
        if is_downloaded:
            with closing((yield from self.get(None, from_start=True))) as reply:
                return self._pin_size(plain_length(reply))
        with suppress(RangesUnusable):
            reached = yield from self._look_past(self.size)
            if reached is None or reached > self.size:
                raise changed(self.label)
        return None

    def _look_past(self, size: int) -> Plan[int | None]:
        """How far the last byte and the next one get, which takes no header to see."""
        reply = yield from self.get(replies.byte_range(size - 1, size + 1), from_start=True)
        with closing(reply):
            if reply.status == 416:
                return None
            if reply.status == 200 and self.size != UNKNOWN:
                self._pin_size(plain_length(reply))
            self.accept(reply, size - 1, size + 1)
            yield from reply.fill([(size - 1, memoryview(bytearray(2)))])
            return reply.position

    def _pin_size(self, size: int | None) -> None:
        if size is not None:
            if self.size not in (UNKNOWN, size):
                raise changed(self.label)
            self.size = size


def plain_length(reply: Reply) -> int | None:
    """The length of a 200 reply, if that is sure to be the length of the file."""
    if reply.hides_headers or replies.is_encoded(reply.header):
        return None
    return replies.content_length(reply.header)
