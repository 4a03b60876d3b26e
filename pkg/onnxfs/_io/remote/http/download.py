"""Fetching a file whole, from a host whose ranges cannot be used."""

from __future__ import annotations

from contextlib import closing
from typing import Protocol

from onnxfs._base import platform
from onnxfs._base.limits import MIB
from onnxfs._base.memory import allocate
from onnxfs._base.messages import changed, quote
from onnxfs._base.meter import Meter
from onnxfs._io.memory import MemorySource
from onnxfs._io.remote.http import replies
from onnxfs._io.remote.http.client import RetryPolicy
from onnxfs._io.remote.http.pinned import UNKNOWN, PinnedFile
from onnxfs._io.remote.http.transport import Reply
from onnxfs._io.remote.origin import Origin
from onnxfs._io.source import Source
from onnxfs.errors import TransportError

SMALL_FILE = MIB
"""A file under this size is kept in memory, so that a model of many needs no descriptor each."""


async def download(origin: Origin, file: PinnedFile, reply: Reply | None) -> Source:
    """A local copy. `reply` is the download, if it has begun. One that is cut starts over."""
    retries = RetryPolicy()
    while True:
        with closing(reply or await file.get(None)) as reply:
            await _check(file, reply)
            copy = await _drain(origin, reply)
        if not reply.failure:
            break
        copy.close()
        await retries.after_silence(quote(file.label), reply.failure)
        reply = None
    # A size that came with ranges is that of the body as sent, which may have been compressed.
    if file.size not in (UNKNOWN, copy.size, replies.content_length(reply.header)):
        copy.close()
        raise changed(file.label)
    return copy


async def _check(file: PinnedFile, reply: Reply) -> None:
    if reply.status != 200:
        raise await file.route.refusal(reply, file.route.address)
    if unknown := replies.compressions(reply.header).difference(reply.decodings):
        raise TransportError(
            f"{quote(file.label)} comes compressed with {min(unknown)}, which was not asked for "
            "and cannot be undone here. Have the host serve the file as it is."
        )


async def _drain(origin: Origin, reply: Reply) -> Source:
    """As much of the body as comes. The copy has a meter of its own: reading it is not traffic."""
    length = replies.content_length(reply.header) or 0
    buffer = allocate(SMALL_FILE)

    async def next_part() -> memoryview:
        before = reply.position
        await reply.fill([(before, buffer)])
        count = reply.position - before
        origin.meter.count(0, count)
        origin.meter.arrived(origin.label, max(length, reply.position), before, count)
        return buffer[:count]

    if len(part := await next_part()) < len(buffer):
        return MemorySource(origin.label, bytes(part), Meter())
    next_look = 0
    with closing(new_spool(origin.label)) as spool:
        while len(part) == len(buffer):
            if origin.pinned and reply.position > origin.size and not reply.hides_headers:
                raise changed(origin.label)
            spool.append(part)
            # Looking again each time it doubles keeps the total work linear.
            if origin.guard and reply.position >= next_look:
                next_look = 2 * reply.position
                with closing(spool.source()) as so_far:
                    await origin.guard(so_far, reply.position <= length)
            part = await next_part()
        spool.append(part)
        return spool.source()


class _Spool(Protocol):
    """A file being written outside Python's heap."""

    def append(self, data: memoryview) -> None: ...

    def source(self) -> Source:
        """What has been written so far. The caller closes it."""

    def close(self) -> None: ...


def new_spool(label: str) -> _Spool:
    if platform.HAS_JAVASCRIPT:
        from onnxfs._io.browser.blob import BlobSpool

        return BlobSpool(label, Meter())
    from onnxfs._io.disk.spool import FileSpool

    return FileSpool(label, Meter())
