"""Reads the structure of a remote model in few round trips.

A field's length tells only where the next header is, so following the headers costs a round trip
for each tensor. Three things are quicker: fetching where the next headers probably are, following
them from the middle of the file as well, and streaming through where hopping would be slower. All
three only fill the source's read-ahead buffer. The scanner that counts starts at the first byte and
trusts no guess, so a bad one costs time and never changes the result.

Costs are counted in bytes of link time. A round of requests costs `trip` of them.
"""

from __future__ import annotations

from heapq import merge
from itertools import islice

from onnxfs._base.limits import KIB, MIB
from onnxfs._base.ranges import Span, union
from onnxfs._format.catalog import Catalog
from onnxfs._format.scanner import Scanner
from onnxfs._io.remote.link import FASTEST
from onnxfs._io.remote.source import RemoteSource
from onnxfs._open.prefetch.cursor import Cursor
from onnxfs._open.prefetch.mid_file import MidFileCursors
from onnxfs._open.prefetch.predictor import HeaderPredictor
from onnxfs._open.prefetch.round_timer import RoundTimer
from onnxfs._open.scan import scan

_FIRST_REQUEST = 256 * KIB
"""Holds the whole graph of a small model, and is long enough to time."""

_SECOND_REQUEST = MIB
_STREAM_STEP = 256 * KIB
_LARGEST_ROUND = 8 * MIB
"""Well within what the read-ahead buffer holds. Anything longer is streamed."""

_ALLOWANCE = 0.12
"""The share of the download time that unlucky hops may waste before the rest is streamed."""

_LEARNING_ROUNDS = 8
"""By then the sizes of a regular model are predictable, and it needs no mid-file cursors."""

_MOST_PROBES = 8
_MOST_GUESSES = 32


async def scan_remote(source: RemoteSource) -> Catalog:
    async with source.streaming(0, _FIRST_REQUEST):
        if not source.reach(0):
            await source.hold([(0, _FIRST_REQUEST)])
        source.close_stream()  # The scope also closes any stream that the prefetcher opens.
        return await scan(source.label, source.size, _Prefetcher(source).fetch)


class _Prefetcher:
    def __init__(self, source: RemoteSource) -> None:
        self._source = source
        self._link = source.origin.link
        self._most_probes = min(self._link.connections, _MOST_PROBES)
        self._predictor = HeaderPredictor()
        self._mid_file = MidFileCursors(source, self._predictor)
        self._main: Cursor | None = None
        self._timer = RoundTimer(self._link)
        self._rounds = 1
        self._streamed_to: int | None = None
        self._trial_stop = 0
        """A stream that was opened to measure the link is not left before this."""

    async def fetch(self, scanner: Scanner) -> bytes:
        self._main = main = self._main or Cursor(scanner, self._predictor, 0)
        if not main.can_advance(self._source):
            await self._round(main)
        return await main.next_bytes(self._source)

    async def _round(self, main: Cursor) -> None:
        source, start = self._source, main.scanner.position
        await self._mid_file.advance(main)
        self._timer.stop()
        trip = self._link.bytes_in(self._timer.seconds)
        cursors = [main, *self._mid_file.cursors]
        for cursor in cursors:
            cursor.learn(2 * _margin(trip))
        spans, gain = self._probes(cursors, trip)
        credit = self._credit(cursors, trip)
        if self._streamed_to is not None:
            # Leaving a stream wastes the bytes in flight as well as a round trip.
            pays_to_leave = min(start - self._streamed_to + gain, credit) >= 3 * trip
            if not pays_to_leave or self._streamed_to < self._trial_stop:
                return await self._stream(main.scanner, self._streamed_to, trip)
            source.close_stream()
            self._streamed_to = None
        self._rounds += 1
        is_losing = self._is_losing(cursors, gain, trip)
        # Measuring the link by a short stream is worth it only if a faster link would end hopping.
        might_be_losing = self._is_losing(cursors, gain, self._timer.seconds * FASTEST)
        if is_trial := might_be_losing and self._timer.doubts_bandwidth():
            self._trial_stop = start + 3 * trip
        if source.size - start <= min(trip, _LARGEST_ROUND):
            spans = [(start, source.size)]
        elif self._rounds == 2 and not main.has_hopped and credit >= 2 * trip:
            spans = [(start, start + max(main.scanner.needed, _SECOND_REQUEST))]
        elif is_losing or is_trial or not main.has_hopped:
            await source.origin.open_stream(start, None)
            return await self._stream(main.scanner, start, trip)
        elif self._rounds > _LEARNING_ROUNDS and (
            search := self._mid_file.search(main, gain, trip, self._most_probes)
        ):
            spans = [*self._probes(cursors, trip, spare=1)[0], search]
        for cursor in cursors:
            cursor.stalls += 1
        self._timer.start(sum(stop - start for start, stop in spans))
        return await source.hold(spans)

    def _probes(self, cursors: list[Cursor], trip: int, spare: int = 0) -> tuple[list[Span], float]:
        """One round's ranges, and how many bytes they can be expected to let us skip."""
        source = self._source
        margin = _margin(trip)
        probes = merge(*(cursor.probes(margin) for cursor in cursors), key=lambda p: -p[0].chance)
        spans: list[Span] = []
        gain = 0.0
        for guess, (start, stop) in islice(probes, _MOST_GUESSES):
            if source.reach(start) >= min(stop, source.size):
                continue
            joined = union([*spans, (start, stop)], trip // self._link.connections)
            if sum(last - first for first, last in joined) > _LARGEST_ROUND:
                break
            if len(joined) + spare > self._most_probes:
                break
            spans = joined
            gain += guess.chance * guess.gain
        return spans, max(gain - sum(stop - start for start, stop in spans), 0)

    def _is_losing(self, cursors: list[Cursor], gain: float, trip: float) -> bool:
        return gain < trip / 2 or self._credit(cursors, trip) < 2 * trip or cursors[0].stalls > 2

    def _credit(self, cursors: list[Cursor], trip: float) -> float:
        """How much more can be wasted before opening would be slower than promised."""
        covered = sum(cursor.scanner.position - cursor.origin for cursor in cursors)
        skipped = covered - self._source.meter.stats.bytes
        return skipped + _ALLOWANCE * self._source.size + (3 - self._rounds) * trip

    async def _stream(self, scanner: Scanner, reached: int, trip: int) -> None:
        # Each step costs some work too, and leaving the stream cannot pay within half a trip.
        step = max(_STREAM_STEP, min(trip, _LARGEST_ROUND) // 2)
        self._streamed_to = scanner.position + max(scanner.needed, step)
        # What goes by is kept for later reads, as far as there is room.
        await self._source.hold([(max(reached, scanner.position - MIB), self._streamed_to)])


def _margin(trip: int) -> int:
    """Slack around a guess, for names and small tensors: about 2% of a round trip."""
    return min(max(trip // 48, 4 * KIB), 64 * KIB)
