"""What the dates in a reply tell of when its file was uploaded. No I/O."""

from __future__ import annotations

from time import time

from onnxfs._base.locks import cached_property
from onnxfs._io.remote.http.replies import Headers, parse_date, whole_number

TICK = 1.05
"""Seconds after which a host's clock, which HTTP gives in whole seconds, is sure to have moved."""


class Dates:
    """`modified` and `sent` are by the host's clock. Ours only measures how much time passes.

    They are parsed on first use. One file with an ETag never needs them, and importing the parser
    takes Pyodide as long as fetching 20 MB does.
    """

    def __init__(self, host: str, header: Headers) -> None:
        self.host = host
        self.age = whole_number(header("age")) or 0
        """How long a cache has held the reply."""
        self.received = time()
        self._modified, self._sent = header("last-modified"), header("date")

    @cached_property
    def modified(self) -> int | None:
        return parse_date(self._modified)

    @cached_property
    def sent(self) -> int | None:
        return parse_date(self._sent)

    def follows_the_clock(self, earlier: Dates) -> bool:
        """Whether the file's date has moved on with that of the replies."""
        return (
            self._modified != earlier._modified
            and self.modified != earlier.modified
            and self.is_modified_within(1)
            and earlier.is_modified_within(1)
        )

    def is_modified_within(self, seconds: int) -> bool:
        """Whether the file's date is as near as this to that of the reply."""
        if self.modified is None or self.sent is None:
            return False
        return abs(self.sent - self.modified) <= seconds

    def is_modified_after(self, earlier: Dates) -> bool:
        """Whether this file is dated after an earlier reply was sent."""
        if self.modified is None or self.sent is None:
            return False
        elapsed = self.received - earlier.received
        if self.age > elapsed + 1:
            return False  # A cache had it by then.
        if earlier.sent is None or earlier.host != self.host or earlier.age:
            # The earlier reply's date is by another clock, or stale.
            return self.modified > self.sent + 1 - elapsed
        if self.modified > self.sent and (earlier.modified or 0) > earlier.sent:
            return False  # Both are dated ahead, so by the clock of whoever uploaded them.
        return self.modified > earlier.sent
