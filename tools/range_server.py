"""Serve a folder on loopback with byte ranges, which `python -m http.server` lacks."""

import argparse
import io
import mimetypes
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote


@dataclass
class Reply:
    """A response whose body is the bytes `span` of `file`."""

    status: int
    headers: dict[str, str] = field(default_factory=dict)
    file: BinaryIO = field(default_factory=io.BytesIO)
    span: range = range(0)


def find_file(directory: Path, url_path: str) -> Path | None:
    path = Path(os.path.normpath(directory / unquote(url_path).lstrip("/")))
    if url_path.endswith("/"):
        path /= "index.html"
    return path if path.is_relative_to(directory) and path.is_file() else None


def parse_range(header: str | None, size: int) -> range | None:
    """The bytes asked for: empty if unsatisfiable, None unless the header is one valid range."""
    match = re.fullmatch(r"bytes=(?:(\d+)-(\d*)|-(\d+))", header or "")
    if not match:
        return None
    first, last, suffix = match.groups()
    if suffix:
        return range(max(size - int(suffix), 0), size)
    return range(int(first), min(int(last) + 1, size) if last else size)


def file_reply(name: str, file: BinaryIO, range_header: str | None) -> Reply:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    content_type = mimetypes.guess_type(name)[0] or "application/octet-stream"
    headers = {"Content-Type": content_type, "Accept-Ranges": "bytes"}
    span = parse_range(range_header, size)
    if span is None:
        return Reply(200, headers, file, range(size))
    if not span:
        return Reply(416, {"Content-Range": f"bytes */{size}"}, file)
    return Reply(206, headers | {"Content-Range": content_range(span, size)}, file, span)


def content_range(span: range, size: int) -> str:
    return f"bytes {span.start}-{span.stop - 1}/{size}"


class Handler(BaseHTTPRequestHandler):
    """Keep-alive connections that answer at once and do not mind a client leaving."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """Stay quiet: opening one model can take hundreds of requests."""

    def send_head(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def send_reply(self, reply: Reply) -> None:
        with reply.file:
            self.send_head(reply.status, reply.headers | {"Content-Length": str(len(reply.span))})
            if reply.span and self.command != "HEAD":
                self.connection.sendfile(reply.file, reply.span.start, len(reply.span))


class LoopbackServer(ThreadingHTTPServer):
    # The default backlog of five drops bursts of connections, and each retry costs a second.
    request_queue_size = 1024

    def __init__(self, handler: type[Handler], port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"


def folder_server(directory: Path, port: int = 0) -> LoopbackServer:
    root = directory.resolve()

    class FolderHandler(Handler):
        def do_GET(self) -> None:
            path = find_file(root, self.path.partition("?")[0])
            if path:
                self.send_reply(file_reply(path.name, path.open("rb"), self.headers["Range"]))
            else:
                self.send_reply(Reply(404))

        def do_HEAD(self) -> None:
            self.do_GET()

    return LoopbackServer(FolderHandler, port)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--port", type=int, default=0, help="default: any free port")
    with folder_server(**vars(parser.parse_args())) as server, suppress(KeyboardInterrupt):
        print(f"Serving {server.origin}/", flush=True)
        server.serve_forever()
