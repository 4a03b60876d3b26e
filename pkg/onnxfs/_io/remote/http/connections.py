"""urllib3's connections, made to be cancelled, to skip interim replies and to trust the system."""

from __future__ import annotations

import http.client
import os
import socket
import ssl
from _thread import start_new_thread
from contextlib import suppress
from functools import cache, partial
from threading import Event
from typing import Any

import truststore
import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection

from onnxfs._base.cancellation import checkpoint, on_cancel
from onnxfs._io.remote.http.transport import NoReplyError

_MOST_INTERIM_REPLIES = 100
_AUTHORITY_VARIABLES = ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR")


class _FinalResponse(http.client.HTTPResponse):
    """The reply that follows any with a 1xx status. `http.client` skips only 100."""

    def begin(self) -> None:
        for _ in range(_MOST_INTERIM_REPLIES):
            super().begin()
            if self.status >= 200:
                break
            self.headers = None  # type: ignore[assignment]  # Or `begin` would do nothing.
        else:
            raise http.client.HTTPException("The host sends only interim replies.")
        # urllib3 would log a warning with the URL and the lines that could not be parsed, and
        # either may hold a signature.
        self.headers.defects.clear()
        self.headers.set_payload("")


class _Connection(HTTPConnection):
    """Lets a cancellation end the wait for a connection, or for headers."""

    response_class = _FinalResponse

    def connect(self) -> None:
        # Nothing can interrupt a name lookup, so a thread is left to finish it alone.
        connect, done, abandoned = super().connect, Event(), Event()
        failures: list[Exception] = []

        def work() -> None:
            try:
                connect()
            except Exception as failure:
                failures.append(failure)
            done.set()
            if abandoned.is_set():
                self.close()

        try:
            with on_cancel(done.set):
                start_new_thread(work, ())  # The finalizer of a `Thread` can swallow a Ctrl-C.
                done.wait()
            checkpoint()
        except BaseException:
            abandoned.set()
            _shut_down(self.sock)
            raise
        if failures:
            raise failures.pop()

    def getresponse(self) -> urllib3.HTTPResponse:  # type: ignore[override]
        with on_cancel(partial(_shut_down, self.sock)):
            return super().getresponse()


class _TlsConnection(_Connection, HTTPSConnection):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.ssl_context = _tls_context()
        if self.proxy_config:
            self.proxy_config = self.proxy_config._replace(ssl_context=self.ssl_context)


class _Pool(urllib3.HTTPConnectionPool):
    ConnectionCls = _Connection


class _TlsPool(urllib3.HTTPSConnectionPool):
    ConnectionCls = _TlsConnection


POOL_CLASSES = {"http": _Pool, "https": _TlsPool}


def _tls_context() -> ssl.SSLContext:
    """Trusts the authorities that the environment names, or else those of the system."""
    if any(settings := [os.environ.get(name) for name in _AUTHORITY_VARIABLES]):
        return _context_for(*settings)
    # Not shared: it holds a lock through each handshake, so one silent host would stall them all.
    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


@cache
def _context_for(bundle: str | None, *_read_by_openssl: str | None) -> ssl.SSLContext:
    """Loading certificates takes longer than a request, so it is done once for each setting."""
    context = urllib3.util.create_urllib3_context()
    context.load_default_certs()
    if bundle:
        try:
            context.load_verify_locations(
                **{"capath" if os.path.isdir(bundle) else "cafile": bundle}
            )
        except OSError:
            reason = "REQUESTS_CA_BUNDLE does not name readable certificates."
            raise NoReplyError(reason, is_final=True) from None
    return context


def _shut_down(sock: socket.socket | None) -> None:
    if sock:
        with suppress(OSError):
            # The plain method, since an SSL socket's own would pull its state from the reader.
            socket.socket.shutdown(sock, socket.SHUT_RDWR)
