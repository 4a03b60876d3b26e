"""Getting a usable reply: credentials, redirects and retries."""

from __future__ import annotations

import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from threading import Lock
from time import perf_counter
from typing import Any
from urllib.parse import urljoin

from onnxfs._storage import platform
from onnxfs._storage.http import replies
from onnxfs._storage.http.address import Address
from onnxfs._storage.http.transport import NoReplyError, Reply, Transport
from onnxfs._storage.link import Link
from onnxfs._storage.meter import Meter
from onnxfs._storage.source import closed_error
from onnxfs._vocabulary.errors import TransportError, quote
from onnxfs._vocabulary.steps import Pause, Plan

_USABLE = (200, 206, 416)
_REDIRECTS = (301, 302, 303, 307, 308)
_TRANSIENT = (408, 425, 429, 500, 502, 503, 504)
_MOST_REDIRECTS = 10
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[\t -~]*")


class Patience:
    """How long to keep trying one thing."""

    ATTEMPTS = 5
    LONGEST_WAIT = 60.0
    FIRST_WAIT = 0.1

    def __init__(self) -> None:
        self._failures = 0
        self._waited = 0.0

    @property
    def is_last_attempt(self) -> bool:
        return self._failures == self.ATTEMPTS - 1

    def after(self, failure: str, *, delay: float | None = None, cost: int = 1) -> Plan[None]:
        """Wait before the next attempt, or give up with `failure`."""
        backoff = self.FIRST_WAIT * 2**self._failures
        delay = backoff if delay is None else max(delay, backoff)
        self._failures += cost
        self._waited += delay
        if self._waited > self.LONGEST_WAIT:
            raise TransportError(f"{failure} It asks for a wait of {delay:.0f} s: try again then.")
        if self._failures >= self.ATTEMPTS:
            raise TransportError(failure) from None
        yield Pause(delay)

    def after_silence(self, label: str, error: NoReplyError) -> Plan[None]:
        # A stall has already been waited out, so it gets only one more try.
        cost = self.ATTEMPTS if error.is_final else 3 if error.stalled else 1
        return self.after(f"{label} failed: {error}", cost=cost)


class Client:
    """One model's connections, and what it has learnt about its host."""

    def __init__(self, meter: Meter, headers: Mapping[str, str], *, single_pass: bool) -> None:
        self.meter = meter
        self.link = Link()
        self.single_pass = single_pass
        self._has_warned = False
        self._headers = _checked(headers)
        self._headers_origin: str | None = None
        self._transport: Transport | None = None
        self._closed = False
        self._lock = Lock()

    def __getstate__(self) -> tuple[Any, ...]:
        return self.meter, self._headers, self._headers_origin

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        meter, headers, origin = state
        Client.__init__(self, meter, headers, single_pass=False)
        self._headers_origin = origin

    def claim_headers(self, address: Address) -> None:
        """The caller's headers are for the first origin that the caller named, and no other."""
        self._headers_origin = self._headers_origin or address.origin

    def credentials(self, named: Address, hop: Address) -> dict[str, str]:
        """The headers that may go to `hop`, on the way to the file that the caller named."""
        headers = {}
        if hop.origin == named.origin:
            if authorization := named.authorization():
                headers = _checked({"authorization": authorization})
            if hop.origin == self._headers_origin:
                headers.update(self._headers)
        return headers

    def get(self, url: str, headers: Mapping[str, str]) -> Plan[Reply]:
        with self._lock:
            if self._closed:
                raise closed_error()
            self._transport = transport = self._transport or platform.new_transport()
        self.meter.count(1, 0)
        started = perf_counter()
        reply = yield from transport.get(url, headers)
        self.link.replied(perf_counter() - started)
        return reply

    def warn_of_downloads(self, label: str) -> None:
        with self._lock:
            has_warned, self._has_warned = self._has_warned, True
        if not has_warned:
            warnings.warn(
                f"The host of {quote(label)} does not serve byte ranges that can be used, so files "
                "are downloaded whole. To read only what you ask for, use a host that supports "
                "Range, does not compress, and shows Content-Range to other origins.",
                RuntimeWarning,
                stacklevel=2,
            )

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._transport:
                self._transport.close()


@dataclass
class _Shortcut:
    """Where redirects once led."""

    address: Address
    has_worked: bool = False


class Route:
    """The way to one file. Where redirects led is remembered, to spare the host's rate limit."""

    def __init__(self, address: Address, client: Client) -> None:
        self.address = address
        self._client = client
        self._label = quote(str(address))
        self._shortcut: _Shortcut | None = None
        self._shortcuts_wasted = 0
        self._has_served_ranges = False

    def get(self, byte_range: str | None, *, from_start: bool = False) -> Plan[Reply]:
        """A reply with status 200, 206 or 416.

        `from_start` asks the named URL itself: an old redirect would still serve an old version.
        """
        patience = Patience()
        while True:
            shortcut = None if from_start else self._shortcut
            try:
                first = shortcut.address if shortcut else self.address
                reply = yield from self._follow(first, byte_range)
            except NoReplyError as error:
                # To a browser, an expired link that lacks CORS headers looks like this too.
                self._abandon(shortcut)
                yield from patience.after_silence(self._label, error)
                # Chromium withholds a compressed reply to a range, but not to a plain request.
                if error.is_opaque and patience.is_last_attempt and not self._has_served_ranges:
                    byte_range = None
                continue
            if reply.status in _USABLE:
                self._has_served_ranges |= reply.status == 206
                if shortcut:
                    shortcut.has_worked, self._shortcuts_wasted = True, 0
                return reply
            reply.close()
            if reply.status in _TRANSIENT:
                failure = f"{self._label} keeps giving HTTP {reply.status}."
                yield from patience.after(failure, delay=replies.requested_delay(reply.header))
            elif shortcut:
                self._abandon(shortcut)
                from_start = True
            else:
                raise replies.refusal(reply.status, self._label, on_hub=self.address.is_on_hub)

    def _follow(self, hop: Address, byte_range: str | None) -> Plan[Reply]:
        first = hop
        for _ in range(_MOST_REDIRECTS):
            headers = self._client.credentials(self.address, hop)
            if byte_range:
                headers["range"] = byte_range
            reply = yield from self._client.get(hop.url, headers)
            location = reply.header("location")
            if reply.status not in _REDIRECTS or not location:
                end = Address.exact(reply.final_url) if reply.final_url else hop
                if end != first and reply.status in _USABLE and self._shortcuts_wasted < 2:
                    self._shortcut = _Shortcut(end)
                return reply
            reply.close()
            hop = self._next_hop(hop, location)
        raise TransportError(f"{self._label} redirects {_MOST_REDIRECTS} times or more.")

    def _next_hop(self, hop: Address, location: str) -> Address:
        try:
            target = Address.exact(urljoin(hop.url, location))
        except (ValueError, TransportError):
            raise TransportError(f"{self._label} redirects to something not a URL.") from None
        if hop.origin.startswith("https:") and not target.origin.startswith("https:"):
            raise TransportError(f"{self._label} redirects from https to an insecure URL.")
        return target

    def _abandon(self, shortcut: _Shortcut | None) -> None:
        """One that worked has expired. One that never did was bound to its first range."""
        if shortcut is self._shortcut:
            self._shortcut = None
        if shortcut and not shortcut.has_worked:
            self._shortcuts_wasted += 1


def _checked(headers: Mapping[str, str]) -> dict[str, str]:
    """Check here, because a client's own complaint would quote the value."""
    if not all(isinstance(text, str) for pair in headers.items() for text in pair):
        raise TypeError("The names and values in headers= must be strings.")
    checked = {name.lower(): value.strip() for name, value in headers.items()}
    for name, value in checked.items():
        if not _HEADER_NAME.fullmatch(name):
            raise TransportError("A header's name holds a character that HTTP does not allow.")
        if not _HEADER_VALUE.fullmatch(value):
            raise TransportError(f"The {name} header holds a line break or a non-ASCII character.")
    return checked
