"""Moves bytes with `fetch`, or for a blocking call in a worker without JSPI, with XHR."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import js
from pyodide.ffi import JsException, to_js

from onnxfs._base import host
from onnxfs._base.limits import MIB
from onnxfs._base.ranges import Piece
from onnxfs._base.waiting import wait_for
from onnxfs._io.browser import body, high_addresses
from onnxfs._io.browser.body import Body, StreamBody
from onnxfs._io.browser.watchdog import watching
from onnxfs._io.remote.http.transport import NoReplyError, Reply, header_text, stall_timeout
from onnxfs.errors import TransportError

_SAFE_TO_REDIRECT = {"range", "authorization"}
"""A browser drops Authorization at a redirect to another origin, but forwards any other header."""

_NODE_DECODINGS = ("gzip", "x-gzip", "deflate", "br")
_DECODINGS = (*_NODE_DECODINGS, "zstd")

_LONGEST_XHR = 4 * MIB
_DOWNLOAD_TIMEOUT_FACTOR = 20

_NO_REPLY = (
    "the browser got no reply that it may read. If the host is up, it does not allow this page "
    "(CORS)."
)
_CORS_REMEDY = (
    "It must send Access-Control-Allow-Origin, and allow any headers you pass. "
    "A content security policy on the page must list the host in connect-src."
)

_waiting_requests = asyncio.Semaphore(128)
"""Chromium fails requests outright once a page has too many waiting."""


class FetchTransport:
    async def get(self, url: str, headers: Mapping[str, str]) -> Reply:
        runtime = host.runtime()
        # Only Node shows a redirect to its caller, which lets the shared rules follow it.
        follows = runtime != "node" and headers.keys() <= _SAFE_TO_REDIRECT
        blocking = partial(_get_blocking, url, headers) if follows and runtime == "worker" else None
        return await wait_for(partial(_fetch, url, headers, follows), blocking)

    def close(self) -> None:
        """The host owns the connections."""


class _BrowserReply:
    count = 0

    def __init__(
        self,
        status: int,
        headers: Mapping[str, str],
        content: Body,
        *,
        hides_headers: bool,
        streams: bool,
        final_url: str = "",
    ) -> None:
        _BrowserReply.count += 1
        self.status = status
        self.final_url = final_url
        self.hides_headers = hides_headers
        self.streams = streams
        self.decodings: Collection[str] = (
            _NODE_DECODINGS if host.runtime() == "node" else _DECODINGS
        )
        self.position = 0
        self.failure: NoReplyError | None = None
        self._headers = headers
        self._body = content

    def header(self, name: str) -> str | None:
        return header_text(self._headers.get(name))

    async def fill(self, pieces: list[Piece]) -> None:
        self.position = await body.fill(self._body, self.position, pieces)
        if name := self._body.failure:
            broke = NoReplyError("the connection broke.")
            self.failure = NoReplyError.stall() if name == "stall" else broke

    def close(self) -> None:
        self._body.close()


async def _fetch(url: str, headers: Mapping[str, str], follows: bool) -> Reply:
    timeout = stall_timeout()
    js_controller = js.AbortController.new()
    try:
        async with _waiting_requests:
            high_addresses.protect()
            # While others get on, this request may just be waiting for one of their connections.
            with watching(_arrivals, timeout, js_controller.abort):
                js_response = await js.fetch(
                    url,
                    headers=to_js([*headers.items()]),
                    redirect="follow" if follows else "manual",
                    # Chromium's cache lock would run ranges of one URL one after another.
                    cache="no-store",
                    signal=js_controller.signal,
                )
    except JsException as error:
        # JavaScript keeps the error for a while, and its frames lead to the read's buffers.
        error.with_traceback(None)
        raise _no_reply(stalled=js_controller.signal.aborted) from None
    except BaseException:
        js_controller.abort()
        raise
    kind, js_stream = js_response.type, js_response.body
    if kind == "opaqueredirect":
        raise TransportError(
            "The host redirects, and a browser would pass your headers on to wherever it "
            "leads. Use the final URL, or put the token in the Authorization header."
        )
    return _BrowserReply(
        js_response.status,
        js.Map.new(js_response.headers).to_py(),
        StreamBody(js_stream, timeout, js_controller.abort) if js_stream else Body(),
        hides_headers=kind == "cors" and host.runtime() != "node",
        streams=True,
        final_url=js_response.url if js_response.redirected else "",
    )


def _arrivals() -> int:
    return _BrowserReply.count + StreamBody.chunks


def _no_reply(*, stalled: bool) -> NoReplyError:
    if stalled:
        return NoReplyError.stall()
    if host.runtime() == "node":
        return NoReplyError("no connection could be made.")
    return NoReplyError(_NO_REPLY, remedy=_CORS_REMEDY, is_opaque=True)


def _get_blocking(url: str, headers: Mapping[str, str]) -> Reply:
    """XHR can only time a request as a whole, so a long range is asked for part by part."""
    timeout = stall_timeout()
    if "range" in headers:
        first, _, last = headers["range"].removeprefix("bytes=").partition("-")
        furthest = int(first) + _LONGEST_XHR - 1
        headers = {**headers, "range": f"bytes={first}-{min(int(last), furthest)}"}
    else:
        timeout *= _DOWNLOAD_TIMEOUT_FACTOR
    js_request = _send_past_the_cache(url, headers, timeout)
    # Asking for a hidden header by name would log an error.
    lines = (line.partition(": ") for line in js_request.getAllResponseHeaders().split("\r\n"))
    return _BrowserReply(
        js_request.status,
        {name: value for name, _, value in lines},
        Body(js.Uint8Array.new(js_request.response)),
        hides_headers=js.URL.new(js_request.responseURL).origin != js.origin,
        streams=False,
    )


def _send_past_the_cache(url: str, headers: Mapping[str, str], timeout: float) -> Any:
    """XHR cannot opt out of the HTTP cache, which serves old versions and cuts ranges short.

    A query of our own gets past it with no preflight. A signed URL needs a header instead.
    """
    unique = f"onnxfs={os.urandom(8).hex()}"
    if "?" not in url:
        return _send(url if url.startswith("blob:") else f"{url}?{unique}", headers, timeout)
    if js_request := _try_to_send(url, {**headers, "cache-control": "no-cache"}, timeout):
        return js_request
    # The header is refused. Some signatures cover only the parameters that they know.
    js_request = _try_to_send(f"{url}&{unique}", headers, timeout)
    if js_request and js_request.status not in (400, 401, 403):
        return js_request
    return _send(url, headers, timeout)


def _try_to_send(url: str, headers: Mapping[str, str], timeout: float) -> Any:
    try:
        return _send(url, headers, timeout)
    except NoReplyError as error:
        if error.stalled:
            raise
        return None


def _send(url: str, headers: Mapping[str, str], timeout: float) -> Any:
    high_addresses.protect()
    js_request = js.XMLHttpRequest.new()
    try:
        js_request.open("GET", url, False)
        js_request.responseType = "arraybuffer"
        js_request.timeout = timeout * 1000
        for name, value in headers.items():
            js_request.setRequestHeader(name, value)
        js_request.send()
    except JsException as error:
        raise _no_reply(stalled=error.name == "TimeoutError") from None
    return js_request
