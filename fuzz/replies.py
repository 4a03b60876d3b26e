"""Any reply headers give a range that fits the request, or a `TransportError`."""

from contextlib import suppress
from itertools import product
from math import isfinite

from onnxfs import TransportError
from onnxfs._io.remote.http import replies
from onnxfs._io.remote.http.dates import Dates

_HEADERS = (
    "content-range",
    "content-length",
    "retry-after",
    "ratelimit",
    "etag",
    "last-modified",
    "content-encoding",
    "date",
    "age",
    "vary",
    "cache-control",
)
_REQUESTS = ((0, 1), (0, None), (5, 10), (5, None))


def seeds() -> list[bytes]:
    """One line for each of the headers. An empty line leaves it out."""
    return [
        b'bytes 5-9/100\n5\n1.5\n"api";r=0;t=30\nW/"v"\nFri, 01 Jan 2027 00:00:00 GMT\ngzip',
        b"bytes 0-0/*\n\nFri, 01 Jan 2027 00:00:00 +0100",
        b"\n5\n\nt=1",
    ]


def check(data: bytes) -> None:
    lines = data.decode("latin-1").split("\n")
    header = {name: line for name, line in zip(_HEADERS, lines, strict=False) if line}.get
    for (start, stop), hidden in product(_REQUESTS, (False, True)):
        with suppress(TransportError):
            end, size = replies.partial_extent(header, start, stop, hidden=hidden)
            assert end is None or start <= end
            assert end is None or size is None or end <= size
    delay = replies.requested_delay(header)
    assert delay is None or (isfinite(delay) and delay >= 0)
    assert (replies.content_length(header) or 0) >= 0
    assert replies.is_encoded(header) in (True, False)
    assert replies.forbids_storing(header) in (True, False)
    dates = Dates("", header)
    assert dates.age >= 0
    assert not dates.is_modified_within(-1)
    validators = replies.Validators.of(header)
    assert not validators.contradict(validators)
