"""Moves bytes with urllib3. Calls block, so drivers run them on threads."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from ssl import SSLCertVerificationError
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3.exceptions import (
    HTTPError,
    LocationValueError,
    NewConnectionError,
    ProxyError,
    SSLError,
)
from urllib3.exceptions import TimeoutError as ClientTimeoutError

from onnxfs._base.cancellation import checkpoint, on_cancel
from onnxfs._base.limits import KIB
from onnxfs._base.locks import new_lock
from onnxfs._base.platform import CONNECTIONS
from onnxfs._base.ranges import Piece, extent
from onnxfs._io.remote.http.connections import POOL_CLASSES
from onnxfs._io.remote.http.transport import NoReplyError, Reply, header_text, stall_timeout

_CHUNK = 256 * KIB
"""Small enough to be copied out of the processor's cache."""

_POOL_SIZE = 4 * CONNECTIONS
_WORTH_DRAINING = 16 * KIB
_PROXY_REMEDY = "Check HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY."


class NativeTransport:
    """Honours the usual proxy variables, `SSL_CERT_FILE` and `REQUESTS_CA_BUNDLE`."""

    def __init__(self) -> None:
        self._managers: dict[tuple[int, str, str], urllib3.PoolManager] = {}
        self._lock = new_lock()

    async def get(self, url: str, headers: Mapping[str, str]) -> Reply:
        checkpoint()
        try:
            response = self._manager(url).urlopen(
                "GET",
                url,
                headers={"user-agent": "onnxfs", **headers, "accept-encoding": "identity"},
                redirect=False,
                retries=False,
                preload_content=False,
                timeout=stall_timeout(),
            )
        except (HTTPError, OSError) as error:
            failure = _translate(error)
        else:
            return _NativeReply(response)
        # Raised out here so that it carries no context: urllib3's errors quote the query.
        checkpoint()
        raise failure

    def close(self) -> None:
        with self._lock:
            for manager in self._managers.values():
                for key in manager.pools.keys():  # noqa: SIM118 (the container does not iterate)
                    manager.pools[key].close()

    def _manager(self, url: str) -> urllib3.PoolManager:
        scheme, host, *_ = urlsplit(url)
        # A forked process must not share its parent's sockets.
        key = os.getpid(), scheme, host
        with self._lock:
            if key not in self._managers:
                self._managers[key] = manager = _new_manager(scheme, host)
                manager.pool_classes_by_scheme = POOL_CLASSES
            return self._managers[key]


def _new_manager(scheme: str, host: str) -> urllib3.PoolManager:
    proxies = getproxies()
    proxy = proxies.get(scheme) or proxies.get("all")
    if not proxy or proxy_bypass(host):
        return urllib3.PoolManager(maxsize=_POOL_SIZE)
    with suppress(LocationValueError):  # Its message would quote the proxy's password.
        parsed = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
        login = urllib3.make_headers(proxy_basic_auth=parsed.auth and unquote(parsed.auth))
        return urllib3.ProxyManager(parsed.url, proxy_headers=login, maxsize=_POOL_SIZE)
    reason = f"the proxy is not an http:// or https:// URL. {_PROXY_REMEDY}"
    raise NoReplyError(reason, is_final=True)


def _translate(error: Exception) -> NoReplyError:
    if isinstance(error, ProxyError):
        return NoReplyError(f"the proxy is down, or refuses the request. {_PROXY_REMEDY}")
    if isinstance(error, NewConnectionError):
        return NoReplyError("no connection could be made. Check the address and the network.")
    if isinstance(error, (ClientTimeoutError, TimeoutError)):
        return NoReplyError.stall()
    if isinstance(error, SSLError):
        reason = f"TLS failed ({error}). To trust a private authority, name it in SSL_CERT_FILE."
        return NoReplyError(reason, is_final=isinstance(error.args[0], SSLCertVerificationError))
    return NoReplyError(f"the connection broke ({type(error).__name__}).")


class _NativeReply:
    final_url = ""
    hides_headers = False
    streams = True
    decodings: Collection[str] = urllib3.HTTPResponse.CONTENT_DECODERS

    def __init__(self, response: urllib3.BaseHTTPResponse) -> None:
        self.status = response.status
        self.position = 0
        self.failure: NoReplyError | None = None
        self._response = response

    def header(self, name: str) -> str | None:
        return header_text(self._response.headers.get(name))

    async def fill(self, pieces: list[Piece]) -> None:
        try:
            with on_cancel(self._interrupt):
                self._fill(pieces)
        except (HTTPError, OSError) as error:
            self.failure = _translate(error)
        checkpoint()

    def close(self) -> None:
        response = self._response
        # A redirect's few bytes have come with its headers, and reading them saves the connection.
        remaining = response.length_remaining
        if self.status not in (200, 206) and remaining is not None and remaining < _WORTH_DRAINING:
            response.drain_conn()
        response.close()
        response.release_conn()

    def _fill(self, pieces: list[Piece]) -> None:
        stop = extent(pieces)[1]
        chunk, chunk_start = memoryview(b""), self.position
        for offset, target in pieces:
            filled, length = 0, len(target)
            while filled < length or self.position < offset:
                if offset + filled >= self.position:
                    # Unlike `read`, this loses nothing that came before a cut or a stall.
                    data = self._response.read1(min(_CHUNK, stop - self.position))
                    if not data:
                        return
                    chunk, chunk_start = memoryview(data), self.position
                    self.position += len(data)
                part = chunk[offset + filled - chunk_start :][: length - filled]
                target[filled : filled + len(part)] = part
                filled += len(part)

    def _interrupt(self) -> None:
        with suppress(ValueError, RuntimeError, OSError):
            self._response.shutdown()
