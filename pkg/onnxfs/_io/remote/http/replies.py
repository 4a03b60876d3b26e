"""What a reply's headers say, and whether to believe them. No I/O."""

from __future__ import annotations

import re
from collections.abc import Callable
from time import time
from typing import NamedTuple, TypeAlias

from onnxfs._base.messages import quote
from onnxfs.errors import TransportError

Headers: TypeAlias = Callable[[str], str | None]

_NUMBER = r"([0-9]{1,19})"
_CONTENT_RANGE = re.compile(rf"bytes[ =]\s*{_NUMBER}-{_NUMBER}/(?:{_NUMBER}|\*)", re.IGNORECASE)
_COMPRESSIONS = {"gzip", "x-gzip", "deflate", "br", "zstd", "compress", "x-compress", "bzip2", "xz"}
_RATE_LIMIT_RESET = re.compile(rf"\bt={_NUMBER}")
_PAST_ANY_END = 1 << 44
"""Ends a range that is meant to reach the end, since some hosts ignore one that is left open."""

_SAME_FOR_ANY_FILE = {"", "accept-encoding", "origin", "range"}
"""Headers in `Vary` that choose how a file is sent, and never which."""


class Extent(NamedTuple):
    """What a 206 reply carries, given that it starts where it was asked to."""

    stop: int | None
    size: int | None
    """The whole file's, if the reply tells."""


class Validators(NamedTuple):
    """What tells one version of a file from another."""

    etag: str | None = None
    modified: str | None = None

    @classmethod
    def of(cls, header: Headers) -> Validators:
        etag = header("etag") or header("repr-digest") or header("digest")
        return cls(etag and etag.removeprefix("W/"), header("last-modified"))

    def contradict(self, other: Validators) -> bool:
        # Mirrors of one file agree on its ETag more often than on its date.
        if self.etag and other.etag:
            return self.etag != other.etag
        return bool(self.modified and other.modified and self.modified != other.modified)

    def completed_by(self, other: Validators) -> Validators:
        return Validators(self.etag or other.etag, self.modified or other.modified)


def byte_range(start: int, stop: int | None) -> str:
    return f"bytes={start}-{(start + _PAST_ANY_END if stop is None else stop) - 1}"


def compressions(header: Headers) -> set[str]:
    """How the body was compressed. Other encodings are labels that stores let through."""
    return _COMPRESSIONS & _tokens(header("content-encoding"))


def is_encoded(header: Headers) -> bool:
    return (header("content-encoding") or "identity").strip().lower() != "identity"


def content_length(header: Headers) -> int | None:
    return whole_number(header("content-length"))


def whole_number(text: str | None) -> int | None:
    match = re.fullmatch(_NUMBER, (text or "").strip())
    return int(match[1]) if match else None


def parse_date(text: str | None) -> int | None:
    """Seconds since 1970."""
    from email.utils import mktime_tz, parsedate_tz

    try:
        return mktime_tz(date) if (date := parsedate_tz(text or "")) else None
    except (ValueError, OverflowError, IndexError):
        return None


def varies_by(header: Headers) -> set[str]:
    """The request headers that chose this file among others at its URL."""
    names = _tokens(header("vary")) - _SAME_FOR_ANY_FILE
    return {name for name in names if not name.startswith("access-control-request-")}


def forbids_storing(header: Headers) -> bool:
    return "no-store" in _tokens(header("cache-control")) or "*" in varies_by(header)


def partial_extent(header: Headers, start: int, stop: int | None, *, hidden: bool) -> Extent:
    """Check a 206 reply against the range that was asked for."""
    length = content_length(header)
    content_range = header("content-range")
    if content_range is None:
        if not hidden:
            raise _untrustworthy("it has no Content-Range")
        if length is None:
            return Extent(stop, None)
        if stop is not None and start + length > stop:
            raise _untrustworthy("it is longer than the range asked for")
        return Extent(start + length, None)
    match = _CONTENT_RANGE.fullmatch(content_range.strip())
    if not match:
        raise _untrustworthy(f"its Content-Range is {quote(content_range)}")
    first, end, size = int(match[1]), int(match[2]) + 1, int(match[3]) if match[3] else None
    if first != start or end <= first or (size is not None and end > size):
        raise _untrustworthy(f"it gives {quote(content_range)} for a range from {start}")
    if length is not None and length > end - first:
        raise _untrustworthy("its Content-Length exceeds its Content-Range")
    return Extent(end if length is None else first + length, size)


def may_be_only_the_range(header: Headers, start: int, stop: int | None) -> bool:
    """For a 200 reply to a range, which should be the whole file, but from some hosts is not."""
    if header("content-range"):
        return True
    # A range from the start often is the whole file, unless it only asked for a first byte.
    return stop is not None and content_length(header) == stop - start and (start > 0 or stop == 1)


def requested_delay(header: Headers) -> float | None:
    """How long a 429 or 5xx reply asks us to stay away."""
    retry_after = (header("retry-after") or "").strip()
    if re.fullmatch(rf"{_NUMBER}(\.[0-9]+)?", retry_after):
        return float(retry_after)
    if retry_after and (date := parse_date(retry_after)) is not None:
        return max(date - time(), 0)
    reset = _RATE_LIMIT_RESET.search(header("ratelimit") or "")
    return float(reset[1]) if reset else None


def _tokens(text: str | None) -> set[str]:
    return set(re.split(r"[\s,]+", (text or "").lower()))


def _untrustworthy(reason: str) -> TransportError:
    return TransportError(
        f"a range reply cannot be trusted: {reason}. Download the file and open the copy."
    )
