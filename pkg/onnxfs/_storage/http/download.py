"""Fetching a file whole, from a host whose ranges cannot be used."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing

from onnxfs._storage import platform
from onnxfs._storage.http import replies
from onnxfs._storage.http.client import Patience, Route
from onnxfs._storage.http.transport import NoReplyError, Reply
from onnxfs._storage.meter import Meter
from onnxfs._storage.remote import Origin
from onnxfs._storage.source import Source, Spool
from onnxfs._vocabulary.errors import quote
from onnxfs._vocabulary.limits import MIB
from onnxfs._vocabulary.memory import allocate
from onnxfs._vocabulary.steps import Plan

_STEP = MIB


def download(
    file: Origin, route: Route, reply: Reply | None, check: Callable[[Reply], None]
) -> Plan[Source]:
    """A local copy of `file`. Without ranges, a download that is cut has to start over."""
    patience = Patience()
    while True:
        reply = reply or (yield from route.get(None))
        # The copy has a meter of its own: reading it is not traffic.
        with closing(reply), closing(platform.new_spool(file.label, Meter())) as spool:
            check(reply)
            if reply.status != 200:
                raise replies.refusal(reply.status, quote(file.label), on_hub=False)
            if not (failure := (yield from _drain(file, reply, spool))):
                return spool.source()
        reply = None
        yield from patience.after_silence(quote(file.label), failure)


def _drain(file: Origin, reply: Reply, spool: Spool) -> Plan[NoReplyError | None]:
    length = replies.content_length(reply.header)
    buffer = allocate(_STEP)
    next_look = _STEP
    while True:
        before = reply.position
        yield from reply.fill([(before, buffer)])
        count = reply.position - before
        spool.append(buffer[:count])
        file.meter.count(0, count)
        file.meter.arrived(file.label, max(length or 0, reply.position), before, count)
        if count < _STEP:
            return reply.failure
        # Looking again each time it doubles keeps the total work linear.
        if file.guard and reply.position >= next_look:
            next_look *= 2
            with closing(spool.source()) as so_far:
                yield from file.guard(so_far, length is not None)
