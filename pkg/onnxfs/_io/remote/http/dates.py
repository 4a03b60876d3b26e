"""What the dates in a reply tell of when its file was uploaded. No I/O."""

from __future__ import annotations

from time import time
from typing import NamedTuple

from onnxfs._io.remote.http.replies import Headers, parse_date, whole_number

TICK = 1.05
"""Seconds after which a host's clock, which HTTP gives in whole seconds, is sure to have moved."""


class Dates(NamedTuple):
    """`modified` and `sent` are by the host's clock. Ours only measures how much time passes."""

    host: str
    modified: int | None
    sent: int | None
    age: int
    """How long a cache has held the reply."""
    received: float

    @classmethod
    def of(cls, host: str, header: Headers) -> Dates:
        modified, sent = parse_date(header("last-modified")), parse_date(header("date"))
        return cls(host, modified, sent, whole_number(header("age")) or 0, time())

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
