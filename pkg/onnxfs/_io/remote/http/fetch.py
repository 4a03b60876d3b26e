"""Moves bytes with `fetch`, or for a blocking call in a worker without JSPI, with XHR."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

from pyodide.ffi import to_js

from onnxfs._base import host
from onnxfs._base.limits import MIB
from onnxfs._base.ranges import Piece
from onnxfs._base.waiting import wait_for
from onnxfs._io.browser import body, scripts
from onnxfs._io.remote.http.transport import NoReplyError, Reply, stall_timeout
from onnxfs.errors import TransportError

_SAFE_TO_REDIRECT = {"range", "authorization"}
"""A browser drops Authorization at a redirect to another origin, but forwards any other header."""

_NODE_DECODINGS = ("gzip", "x-gzip", "deflate", "br")
_DECODINGS = (*_NODE_DECODINGS, "zstd")

_LONGEST_XHR = 4 * MIB
_DOWNLOAD_TIMEOUT_FACTOR = 20

_NO_REPLY = (
    "the browser got no reply that it may read. If the host is up, it does not allow this page "
    "(CORS): it must send Access-Control-Allow-Origin, and allow any headers you pass. "
    "A content security policy on the page must list the host in connect-src."
)


class FetchTransport:
    async def get(self, url: str, headers: Mapping[str, str]) -> Reply:
        runtime = host.runtime()
        # Only Node shows a redirect to its caller, which lets the shared rules follow it.
        follows = runtime != "node" and headers.keys() <= _SAFE_TO_REDIRECT
        js_request = scripts.glue().request(url, to_js([*headers.items()]), stall_timeout() * 1000)
        send = partial(js_request.send, "follow" if follows else "manual")
        send_blocking = partial(_send_blocking, js_request, headers.get("range"))
        try:
            await wait_for(send, send_blocking if follows and runtime == "worker" else None)
        except BaseException:
            js_request.abort()
            raise
        if js_request.failure == "redirect":
            raise TransportError(
                "The host redirects, and a browser would pass your headers on to wherever it "
                "leads. Use the final URL, or put the token in the Authorization header."
            )
        if js_request.failure:
            unreachable = "no connection could be made." if runtime == "node" else _NO_REPLY
            raise _failure(js_request.failure, unreachable, is_opaque=runtime != "node")
        return _FetchReply(js_request)

    def close(self) -> None:
        """The host owns the connections."""


def _send_blocking(js_request: Any, byte_range: str | None) -> None:
    """XHR can only time a request as a whole, so a long range is asked for part by part."""
    if byte_range is None:
        js_request.timeout *= _DOWNLOAD_TIMEOUT_FACTOR
    else:
        first, _, last = byte_range.removeprefix("bytes=").partition("-")
        furthest = int(first) + _LONGEST_XHR - 1
        byte_range = f"bytes={first}-{min(int(last), furthest)}"
    js_request.sendBlocking(byte_range)


def _failure(name: str, reason: str, *, is_opaque: bool = False) -> NoReplyError:
    return NoReplyError.stall() if name == "stall" else NoReplyError(reason, is_opaque=is_opaque)


class _FetchReply:
    def __init__(self, js_request: Any) -> None:
        self.status: int = js_request.status
        self.final_url: str = js_request.finalUrl
        self.hides_headers: bool = js_request.hidesHeaders
        self.streams: bool = js_request.streams
        self.decodings: Collection[str] = (
            _NODE_DECODINGS if host.runtime() == "node" else _DECODINGS
        )
        self.position = 0
        self.failure: NoReplyError | None = None
        self._js_request = js_request
        self._js_body = js_request.body

    def header(self, name: str) -> str | None:
        value: str | None = self._js_request.header(name)
        return value

    async def fill(self, pieces: list[Piece]) -> None:
        self.position = await body.fill(self._js_body, self.position, pieces)
        if name := self._js_body.failure:
            self.failure = _failure(name, "the connection broke.")

    def close(self) -> None:
        self._js_body.close()
