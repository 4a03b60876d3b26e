"""Lets through only replies that carry the version of a file that answered first."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from onnxfs._base.messages import changed, quote
from onnxfs._base.waiting import sleep
from onnxfs._io.remote.http import replies
from onnxfs._io.remote.http.dates import TICK, Dates
from onnxfs._io.remote.http.identity import Identity
from onnxfs._io.remote.http.route import Answer, Route
from onnxfs._io.remote.http.transport import Reply
from onnxfs.errors import MissingDataError, TransportError

UNKNOWN = -1

_ATTEMPTS = 12
"""Replicas may each have their own ETag for one file, so one reply does not prove a change."""

_ATTEMPTS_AMONG_REPLICAS = 64
_TICKS_OF_AN_UNDATED_HOST = 2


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
        self.identity: Identity | None = None
        self.dates: Dates | None = None
        """Those of the reply that pinned the file."""
        self.commit: str | None = None
        self._client = route.client

    async def first(self, byte_range: str) -> Reply:
        """The reply that pins the file.

        A file that has only a date could be replaced within the second that the date names, so
        that second is waited out.
        """
        for ticks in range(_TICKS_OF_AN_UNDATED_HOST + 1):
            self.identity = None
            reply = await self.get(byte_range)
            if reply.status != 206 or not (host := self.host_of_unsettled_date()):
                return reply
            reply.close()
            if ticks < _TICKS_OF_AN_UNDATED_HOST:
                await sleep(TICK)
            else:
                self._client.undated_hosts.add(host)
        self.identity = None
        return await self.get(byte_range)

    async def get(self, byte_range: str | None, *, from_start: bool = False) -> Reply:
        """A reply that nothing shows to be of another version. A 416 only if size is unknown."""
        for attempt in range(_ATTEMPTS_AMONG_REPLICAS if self._client.has_replicas else _ATTEMPTS):
            try:
                answer = await self.route.get(byte_range, from_start=from_start)
            except MissingDataError:
                if self.size == UNKNOWN:
                    raise
                continue
            if answer.reply.status == 416 and self.size == UNKNOWN and attempt:
                return answer.reply
            if self._admit(answer):
                self._client.has_replicas |= attempt > 0
                return answer.reply
            answer.reply.close()
            self.route.forget_redirect()
        raise changed(self.label)

    async def is_newer_than(self, model: PinnedFile) -> bool:
        """Whether the host shows that this file was published after `model` was pinned."""
        if self.commit and model.commit and _revision(self) == _revision(model):
            return self.commit != model.commit
        dates = self.dates
        if not (dates and model.dates and dates.is_modified_after(model.dates)):
            return False
        if dates.is_modified_within(1) and dates.host not in self._client.undated_hosts:
            # Only a later reply tells a file that is new from a host that dates everything now.
            await sleep(TICK)
            (await self.get(replies.byte_range(0, 1) if self.size else None)).close()
        return dates.host not in self._client.undated_hosts

    async def connect(self, start: int, stop: int) -> tuple[Reply, int]:
        """A reply that begins at `start`, and where its body stops."""
        reply = await self.get(replies.byte_range(start, stop))
        with closed_on_failure(reply):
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

    async def measure(self, guess: int | None) -> None:
        """Find the size that a reply did not give: where a range without an end stops."""
        if guess is None:
            with closing(await self.get(replies.byte_range(0, None))) as reply:
                guess = self.accept(reply, 0, None)
        if self.size == UNKNOWN:
            if not guess or not await self.ends_at(guess):
                raise RangesUnusable
            self.size = guess

    async def ends_at(self, size: int) -> bool:
        """Whether ranges end at `size`. Not so if the host cuts them short or compresses them."""
        return await self._look_past(size) == size

    async def confirm(self, *, is_downloaded: bool, from_start: bool = True) -> None:
        """Raise if the URL that the caller named now leads to another version."""
        if is_downloaded:
            with closing(await self.get(None, from_start=True)) as reply:
                return self._pin_size(plain_length(reply))
        with suppress(RangesUnusable):
            reached = await self._look_past(self.size, from_start=from_start)
            if reached is None or reached > self.size:
                raise changed(self.label)
        return None

    def version(self, size: int) -> str | None:
        """Names the file that has answered, given its size. None if it has no validators."""
        identity = self.identity
        if not (identity and any(identity.validators)):
            return None
        # A fresh signature on the same file is no new version. Any other query may name a file.
        query = self.route.address.unsigned_query
        return repr((self.label, query, size, *identity.validators)) + identity.variant

    @property
    def may_be_cached(self) -> bool:
        return bool(self.identity and self.identity.may_be_cached)

    def host_of_unsettled_date(self) -> str | None:
        if not (self.identity and (dates := self.dates)):
            return None
        etag, modified = self.identity.validators
        return dates.host if modified and not etag and dates.is_modified_within(0) else None

    def _admit(self, answer: Answer) -> bool:
        """Whether a reply is of the pinned version, or the first. Notes what it adds."""
        reply = answer.reply
        # The validators of a compressed part may be the compressor's, and an error has its own.
        if reply.status != 200 and replies.is_encoded(reply.header):
            return True
        if reply.status == 416:
            return False
        seen, dates = Identity.of(answer, self.route), Dates(answer.end.origin, reply.header)
        if self.identity is None:
            self.identity, self.dates, self.commit = seen, dates, answer.commit
            return True
        if self.identity.contradicts(seen):
            return False
        self.identity = self.identity.completed_by(seen)
        if self.dates and dates.follows_the_clock(self.dates):
            self._client.undated_hosts.add(dates.host)
        return True

    async def _look_past(self, size: int, *, from_start: bool = True) -> int | None:
        """How far the last byte and the next one get, which takes no header to see."""
        reply = await self.get(replies.byte_range(size - 1, size + 1), from_start=from_start)
        with closing(reply):
            if reply.status == 416:
                return None
            if reply.status == 200 and self.size != UNKNOWN:
                self._pin_size(plain_length(reply))
            self.accept(reply, size - 1, size + 1)
            await reply.fill([(size - 1, memoryview(bytearray(2)))])
            return reply.position

    def _pin_size(self, size: int | None) -> None:
        if size is not None:
            if self.size not in (UNKNOWN, size):
                raise changed(self.label)
            self.size = size


def _revision(file: PinnedFile) -> tuple[str, str]:
    """The repository and the revision, in a URL of Hugging Face's form."""
    repository, _, rest = file.label.partition("/resolve/")
    return repository, rest.partition("/")[0]


def plain_length(reply: Reply) -> int | None:
    """The length of a 200 reply, if that is sure to be the length of the file."""
    if reply.hides_headers or replies.is_encoded(reply.header):
        return None
    return replies.content_length(reply.header)
