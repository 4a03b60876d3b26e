"""Turns the pieces of one read into requests, and keeps a reply open from read to read."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import closing
from time import perf_counter

from onnxfs._base.driver import Job
from onnxfs._base.limits import KIB, MIB
from onnxfs._base.locks import new_lock
from onnxfs._base.platform import CONNECTIONS
from onnxfs._base.ranges import Piece, extent, runs
from onnxfs._base.waiting import together
from onnxfs._io.remote.http.forward import ForwardReader
from onnxfs._io.remote.http.transfer import Transfers

_LONGEST_RUN = 64 * MIB
"""Past this, the next tensor gets a connection of its own."""


class RangeReader:
    """No request is made while a long reply lies unread: six of those would stop a browser."""

    def __init__(self, transfers: Transfers) -> None:
        self._transfers = transfers
        self._stream: ForwardReader | None = None
        self._process = os.getpid()
        self._lock = new_lock()

    def open_stream(self, start: int, stop: int | None) -> None:
        stream = self._swap(None)
        # Without ranges, the reply that is under way is the quickest way to any later byte.
        if stream and (self._transfers.has_ranges or not stream.will_pass(start)):
            stream.close()
            stream = None
        self.keep(stream or ForwardReader(self._transfers, start, stop))

    def keep(self, stream: ForwardReader | None) -> None:
        """Keep a stream for the next read to continue, and close the one that was kept."""
        if previous := self._swap(stream):
            previous.close()

    async def finish_first_byte(self) -> None:
        """End a stream over the first byte. Reading it keeps the connection."""
        if (stream := self._swap(None)) and stream.is_open:
            await _read_and_close(stream, stream.claim([(0, memoryview(bytearray(1)))])[0])

    async def read(self, pieces: list[Piece], check: Callable[[], Job[None]] | None) -> None:
        """`check` runs beside the requests for whatever the stream does not bring."""
        transfers = self._transfers
        link, meter = transfers.link, transfers.meter
        # Reading through a gap takes link time. Another request takes one of the connections.
        gap = max(link.round_trip_bytes // CONNECTIONS, 32 * KIB)
        started, before = perf_counter(), meter.stats.bytes
        stream = self._swap(None)
        taken, others = stream.claim(pieces) if stream else ([], pieces)
        jobs = [
            _read_and_close(ForwardReader(transfers, *extent(run)), run)
            for run in runs(others, gap, _LONGEST_RUN)
        ]
        if jobs and check:
            jobs.append(check())
        record = link.streamed if stream and stream.is_open and not jobs else link.transferred
        if stream:
            jobs.insert(0, _read_and_close(stream, taken) if jobs else stream.read(taken))
        try:
            await together(jobs, CONNECTIONS)
        except BaseException:
            if stream:
                stream.close()
            raise
        record(meter.stats.bytes - before, perf_counter() - started)
        if stream:
            self.keep(stream)

    def _swap(self, stream: ForwardReader | None) -> ForwardReader | None:
        with self._lock:
            # A stream from before a fork is on a socket that the parent still reads.
            previous = self._stream if self._process == os.getpid() else None
            self._stream, self._process = stream, os.getpid()
        return previous


async def _read_and_close(reader: ForwardReader, pieces: list[Piece]) -> None:
    with closing(reader):
        await reader.read(pieces)
