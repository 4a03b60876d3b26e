"""Fetching a file whole, from a host whose ranges cannot be used."""

from __future__ import annotations

from contextlib import closing

from onnxfs._storage import platform
from onnxfs._storage.http import replies
from onnxfs._storage.http.client import Patience
from onnxfs._storage.http.pinned import UNKNOWN, PinnedFile
from onnxfs._storage.http.transport import Reply
from onnxfs._storage.memory import MemorySource
from onnxfs._storage.meter import Meter
from onnxfs._storage.remote import Origin
from onnxfs._storage.source import Source
from onnxfs._vocabulary.errors import TransportError, changed, quote
from onnxfs._vocabulary.limits import MIB
from onnxfs._vocabulary.memory import allocate
from onnxfs._vocabulary.steps import Plan

SMALL_FILE = MIB
"""A file under this size is kept in memory, so that a model of many needs no descriptor each."""


def download(origin: Origin, file: PinnedFile, reply: Reply | None) -> Plan[Source]:
    """A local copy. `reply` is the download, if it has begun. One that is cut starts over."""
    patience = Patience()
    while True:
        with closing(reply or (yield from file.get(None))) as reply:
            yield from _check(file, reply)
            copy = yield from _drain(origin, reply)
        if not reply.failure:
            break
        copy.close()
        yield from patience.after_silence(quote(file.label), reply.failure)
        reply = None
    # A size that came with ranges is that of the body as sent, which may have been compressed.
    if file.size not in (UNKNOWN, copy.size, replies.content_length(reply.header)):
        copy.close()
        raise changed(file.label)
    return copy


def _check(file: PinnedFile, reply: Reply) -> Plan[None]:
    if reply.status != 200:
        raise (yield from file.route.refusal(reply, file.route.address))
    if unknown := replies.compressions(reply.header).difference(reply.decodings):
        raise TransportError(
            f"{quote(file.label)} comes compressed with {min(unknown)}, which was not asked for "
            "and cannot be undone here. Have the host serve the file as it is."
        )


def _drain(origin: Origin, reply: Reply) -> Plan[Source]:
    """As much of the body as comes. The copy has a meter of its own: reading it is not traffic."""
    length = replies.content_length(reply.header) or 0
    buffer = allocate(SMALL_FILE)

    def next_part() -> Plan[memoryview]:
        before = reply.position
        yield from reply.fill([(before, buffer)])
        count = reply.position - before
        origin.meter.count(0, count)
        origin.meter.arrived(origin.label, max(length, reply.position), before, count)
        return buffer[:count]

    if len(part := (yield from next_part())) < len(buffer):
        return MemorySource(origin.label, bytes(part), Meter())
    next_look = 0
    with closing(platform.new_spool(origin.label, Meter())) as spool:
        while len(part) == len(buffer):
            if origin.pinned and reply.position > origin.size and not reply.hides_headers:
                raise changed(origin.label)
            spool.append(part)
            # Looking again each time it doubles keeps the total work linear.
            if origin.guard and reply.position >= next_look:
                next_look = 2 * reply.position
                with closing(spool.source()) as so_far:
                    yield from origin.guard(so_far, reply.position <= length)
            part = yield from next_part()
        spool.append(part)
        return spool.source()
