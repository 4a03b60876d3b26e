"""What the requests of one model share: credentials, connections and the rules for retries."""

from __future__ import annotations

import re
import warnings
from collections.abc import Mapping
from time import perf_counter
from typing import Any

from onnxfs._base import platform
from onnxfs._base.locks import new_lock
from onnxfs._base.messages import quote
from onnxfs._base.meter import Meter
from onnxfs._base.waiting import sleep
from onnxfs._io.remote.http.address import Address
from onnxfs._io.remote.http.connection_limit import ConnectionLimit
from onnxfs._io.remote.http.transport import NoReplyError, Reply, Transport
from onnxfs._io.remote.link import Link
from onnxfs._io.remote.pickling import PickleGuard
from onnxfs._io.source import closed_error
from onnxfs.errors import TransportError

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[\t -~]*")


class RetryPolicy:
    """How long to keep trying one thing."""

    ATTEMPTS = 5
    LONGEST_WAIT = 60.0
    FIRST_WAIT = 0.1
    RATE_LIMIT_WAITS = (0.25, 0.5, 1, 2, 4, 8, 16)

    def __init__(self) -> None:
        self._failures = 0
        self._waited = 0.0
        self._rate_limit_waits = iter(self.RATE_LIMIT_WAITS)

    @property
    def has_retried(self) -> bool:
        return self._waited > 0

    @property
    def is_last_attempt(self) -> bool:
        return self._failures == self.ATTEMPTS - 1

    async def after(
        self, failure: str | TransportError, *, delay: float | None = None, cost: int = 1
    ) -> None:
        """Wait before the next attempt, or give up with `failure`."""
        backoff = self.FIRST_WAIT * 2**self._failures
        delay = backoff if delay is None else max(delay, backoff)
        self._failures += cost
        self._waited += delay
        if self._waited > self.LONGEST_WAIT:
            raise TransportError(f"{failure} It asks for a wait of {delay:.0f} s: try again then.")
        if self._failures >= self.ATTEMPTS:
            raise (TransportError(failure) if isinstance(failure, str) else failure) from None
        await sleep(delay)

    async def after_rate_limit(self, failure: str, delay: float | None) -> None:
        """A rate limit lasts for seconds, whether or not the host says so."""
        wait = next(self._rate_limit_waits, None)
        if wait is None:
            raise TransportError(f"{failure} It limits the rate of requests: try again later.")
        await self.after(failure, delay=max(delay or 0, wait), cost=0)

    async def after_silence(self, label: str, error: NoReplyError) -> None:
        # A stall has already been waited out, so it gets only one more try.
        cost = self.ATTEMPTS if error.is_final else 3 if error.stalled else 1
        await self.after(error.of(label), cost=cost)


class Client:
    """One model's connections, and what it has learnt about its host."""

    def __init__(self, meter: Meter, headers: Mapping[str, str], *, single_pass: bool) -> None:
        self.meter = meter
        self.link = Link()
        self.connections = ConnectionLimit()
        self.single_pass = single_pass
        self.has_replicas = False
        """Whether asking again has ever brought the pinned version after another."""
        self.undated_hosts: set[str] = set()
        """Those whose Last-Modified is the time of the request, and says nothing of the file."""
        self.warns_of_downloads = True
        self._headers = _checked(headers)
        self._headers_origin: str | None = None
        self._transport: Transport | None = None
        self._closed = False
        self._lock = new_lock()

    def __getstate__(self) -> tuple[Any, ...]:
        return self.meter, self._headers, self._headers_origin, self.undated_hosts

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        meter, headers, origin, undated_hosts = state
        Client.__init__(self, meter, headers, single_pass=False)
        self._headers_origin, self.undated_hosts = origin, undated_hosts

    def pickle_guard(self, address: Address) -> PickleGuard:
        return PickleGuard.of(
            str(address), has_login=bool(address.login), query=address.query, headers=self._headers
        )

    def claim_headers(self, address: Address) -> None:
        """The caller's headers are for the first origin that the caller named, and no other."""
        self._headers_origin = self._headers_origin or address.origin

    def credentials(self, named: Address, hop: Address) -> dict[str, str]:
        """The headers that may go to `hop`, on the way to the file that the caller named."""
        if hop.origin != named.origin:
            return {}
        authorization = named.authorization()
        implied = _checked({"authorization": authorization}) if authorization else {}
        return implied | self.given_headers(named)

    def given_headers(self, named: Address) -> dict[str, str]:
        """Those that the caller gave for a file, in `headers=` or as the login of its URL."""
        login = {"authorization": named.login} if named.login else {}
        return login | (self._headers if named.origin == self._headers_origin else {})

    async def get(self, url: str, headers: Mapping[str, str]) -> Reply:
        with self._lock:
            if self._closed:
                raise closed_error()
            self._transport = transport = self._transport or _new_transport()
        self.meter.count(1, 0)
        started = perf_counter()
        reply = await transport.get(url, headers)
        self.link.replied(perf_counter() - started)
        return reply

    def warn_of_downloads(self, label: str) -> None:
        with self._lock:
            warns, self.warns_of_downloads = self.warns_of_downloads, False
        if warns:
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


def _new_transport() -> Transport:
    if platform.IN_EMSCRIPTEN:
        platform.require_javascript("Opening a URL")
        from onnxfs._io.remote.http.fetch import FetchTransport

        return FetchTransport()
    from onnxfs._io.remote.http.native import NativeTransport

    return NativeTransport()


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
