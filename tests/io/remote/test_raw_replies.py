"""Replies that only a host written by hand can send."""

import logging
import threading
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

import numpy as np
import pytest
import urllib3  # noqa: F401 (skips this module where there is no native client)

import onnxfs
from tests.io.remote.hosts import open_and_read
from tests.support.server.secure import LOOPBACK

EARLY_HINTS = b"HTTP/1.1 103 Early Hints\r\nLink: </a.css>; rel=preload\r\n\r\n"


class Host(ThreadingTCPServer):
    """Serves ranges of a folder's files, with `interim` before each reply."""

    daemon_threads = True
    interim = last_headers = b""
    connections = requests = 0
    status, range_header = 206, "Content-Range"


class Handler(StreamRequestHandler):
    def handle(self):
        self.server.connections += 1
        with suppress(OSError):
            while request := self.rfile.readline().decode():
                lines = iter(lambda: self.rfile.readline().decode().strip().lower(), "")
                self.reply(request.split()[1], dict(line.split(": ", 1) for line in lines))

    def reply(self, target, headers):
        host = self.server
        host.requests += 1
        if "authorization" in headers:
            self.wfile.write(b"HTTP/1.1 401 Unauthorized\r\nContent-Length: 0\r\n\r\n")
            return
        content = (host.folder / target[1:].partition("?")[0]).read_bytes()
        if "range" not in headers:
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(content))
            self.wfile.write(content)
            return
        first, last = headers["range"].removeprefix("bytes=").split("-")
        body = content[int(first) : int(last or len(content)) + 1]
        head = (
            f'HTTP/1.1 {host.status} OK\r\nETag: "1"\r\nContent-Length: {len(body)}\r\n'
            f"{host.range_header}: bytes {first}-{int(first) + len(body) - 1}/{len(content)}\r\n"
        )
        self.wfile.write(host.interim)
        self.wfile.write(head.encode() + host.last_headers + b"\r\n" + body)


@pytest.fixture
def host(tmp_path):
    with Host((LOOPBACK, 0), Handler) as host:
        host.folder, host.url = tmp_path, f"http://{LOOPBACK}:{host.server_address[1]}/model.onnx"
        threading.Thread(target=host.serve_forever, args=[0.01], daemon=True).start()
        yield host
        host.shutdown()


@pytest.mark.parametrize(
    "interim",
    [
        EARLY_HINTS,
        b"HTTP/1.1 102 Processing\r\n\r\nHTTP/1.1 100 Continue\r\n\r\n" + EARLY_HINTS * 2,
        b'HTTP/1.1 199 New\r\nETag: "2"\r\nContent-Length: 9\r\nConnection: close\r\n\r\n',
    ],
    ids=["103", "several", "with headers"],
)
def test_interim_replies_are_skipped(host, external, interim):
    host.interim = interim
    open_and_read(host.url, external)
    assert host.connections < host.requests


def test_endless_interim_replies(host, external):
    host.interim = EARLY_HINTS * 1000
    with pytest.raises(onnxfs.TransportError, match="connection broke"):
        onnxfs.open(host.url)
    assert host.connections == host.requests


def test_a_stale_token_does_not_shut_out_public_files(host, external, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", host.url.removesuffix("/model.onnx"))
    monkeypatch.setenv("HF_TOKEN", "revoked")
    open_and_read(host.url, external)


def test_a_malformed_header_puts_no_signature_in_the_log(host, external, caplog):
    host.last_headers = b"no colon\r\nContent-Location: /model.onnx?sig=hunter2\r\n"
    open_and_read(f"{host.url}?sig=hunter2", external)
    assert "hunter2" not in caplog.text
    assert not logging.getLogger("urllib3.connection").filters


@pytest.mark.filterwarnings("ignore:The host of")
@pytest.mark.parametrize("range_header", ["Content-Range", "X-Unknown"])
def test_a_range_under_status_200_is_not_the_file(host, tmp_path, cache, external, range_header):
    host.status, host.range_header = 200, range_header
    assert onnxfs.read_bytes(host.url, cache=cache) == (tmp_path / "model.onnx").read_bytes()
    with onnxfs.open(host.url, cache=range_header == "X-Unknown" and cache) as model:
        for name in ("first", "table"):
            assert np.array_equal(model.initializers[name][:9], external[name][:9])
