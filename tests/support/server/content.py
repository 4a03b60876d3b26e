"""The reply for a file that was found: validators, encoding and ranges, right or wrong."""

import gzip
import io
import os
from email.utils import formatdate
from pathlib import Path

from tests.support.server.behaviour import Behaviour
from tests.support.server.traffic import Request
from tools.range_server import Reply, content_range, file_reply


def content_reply(path: Path, request: Request, behaviour: Behaviour) -> Reply:
    file = path.open("rb")
    # Validators come from the open file, so they match the body even if it is being replaced.
    headers = validators(os.fstat(file.fileno()), behaviour, request.number % behaviour.replicas)
    if status := refusal(request, headers.get("ETag"), behaviour):
        return Reply(status, headers, file)
    if compresses(request, behaviour):
        with file as plain:
            file = io.BytesIO(gzip.compress(plain.read(), compresslevel=1, mtime=0))
        headers["Content-Encoding"] = "gzip"

    ranged = honours_range(request, headers, behaviour)
    reply = file_reply(path.name, file, request.range if ranged else None)
    reply.headers |= headers
    if behaviour.ignore_range:
        del reply.headers["Accept-Ranges"]
    if reply.status == 206:
        distort_range(reply, behaviour)
    return reply


def validators(stat: os.stat_result, behaviour: Behaviour, replica: int) -> dict[str, str]:
    headers = {}
    if behaviour.etag:
        prefix = "W/" if behaviour.etag == "weak" else ""
        headers["ETag"] = (
            f'{prefix}"{stat.st_ino + replica:x}-{stat.st_ctime_ns:x}-{stat.st_size:x}"'
        )
    if behaviour.last_modified:
        headers["Last-Modified"] = formatdate(
            None if behaviour.dated_now else stat.st_mtime, usegmt=True
        )
    return headers


def matches_strongly(given: str, etag: str | None) -> bool:
    return given == etag and not given.startswith("W/")


def refusal(request: Request, etag: str | None, behaviour: Behaviour) -> int | None:
    required = request.headers.get("if-match", "*")
    if required != "*" and not matches_strongly(required, etag):
        return 412
    if etag and request.headers.get("if-none-match") == etag:
        return 304
    if "," in (request.range or "") and behaviour.multi_range == "refuse":
        return 416
    return None


def compresses(request: Request, behaviour: Behaviour) -> bool:
    if behaviour.gzip == "negotiated":
        return not request.range and "gzip" in request.headers.get("accept-encoding", "")
    return behaviour.gzip is not None


def honours_range(request: Request, headers: dict[str, str], behaviour: Behaviour) -> bool:
    if behaviour.ignore_range or behaviour.gzip == "whole":
        return False
    condition = request.headers.get("if-range")
    return (
        condition is None
        or condition == headers.get("Last-Modified")
        or matches_strongly(condition, headers.get("ETag"))
    )


def distort_range(reply: Reply, behaviour: Behaviour) -> None:
    size = int(reply.headers["Content-Range"].rpartition("/")[2])
    start = min(max(reply.span.start + behaviour.shift_range, 0), size - 1)
    span = range(start, min(start + len(reply.span), size))[: behaviour.max_range]
    reply.headers["Content-Range"] = content_range(span, size)
    reply.span = span[: max(len(span) - behaviour.short_body, 0)]


def shift_body(reply: Reply, by: int) -> None:
    start, length = reply.span.start + by, len(reply.span)
    with reply.file as file:
        file.seek(max(start, 0))
        body = (bytes(max(-start, 0)) + file.read(length))[:length].ljust(length, b"\0")
    reply.file, reply.span = io.BytesIO(body), range(length)
