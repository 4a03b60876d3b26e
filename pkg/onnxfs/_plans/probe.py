"""Reads the structure of a remote model in few round trips.

Each length tells only where the next header is, so following them costs a round trip a tensor.
Three things beat that: probing where the next headers probably are, sending scouts to follow the
chain from the middle of the file, and streaming through where hops would be slower. All three
only fill the source's shelf. The real scanner trusts nothing but the chain from the first byte,
so a bad guess costs time and never changes the result.

Costs are counted in bytes of link time. A round trip costs `trip` of them.
"""

from __future__ import annotations

from heapq import merge
from itertools import islice

from onnxfs._format.catalog import Catalog
from onnxfs._format.scanner import Scanner
from onnxfs._plans.rhythm import Rhythm
from onnxfs._plans.scan import guard_download, scan
from onnxfs._plans.scouts import Scouts
from onnxfs._plans.trail import Trail
from onnxfs._storage.remote import RemoteSource
from onnxfs._vocabulary.limits import KIB, MIB
from onnxfs._vocabulary.ranges import Span, union
from onnxfs._vocabulary.steps import Plan

_FIRST_REQUEST = 256 * KIB
"""Holds the whole graph of a small model, and is long enough to time."""

_SECOND_REQUEST = MIB
_STREAM_STEP = 256 * KIB
_LARGEST_ROUND = 8 * MIB
"""Well within what the shelf holds. Anything longer is streamed."""

_ALLOWANCE = 0.12
"""The share of the download time that unlucky hops may waste before the rest is streamed."""

_LEARNING_ROUNDS = 8
"""A regular model has shown its rhythm by then, and needs no scouts."""

_MOST_PROBES = 8
_MOST_GUESSES = 32


def scan_remote(source: RemoteSource) -> Plan[Catalog]:
    source.origin.guard = guard_download
    try:
        yield from source.expect(0, _FIRST_REQUEST)
        if not source.reach(0):
            yield from source.hold([(0, _FIRST_REQUEST)])
        source.settle()
        return (yield from scan(source, _Prober(source).fetch))
    finally:
        source.settle()


class _Prober:
    def __init__(self, source: RemoteSource) -> None:
        self._source = source
        self._link = source.origin.link
        self._most_probes = min(self._link.connections, _MOST_PROBES)
        self._rhythm = Rhythm()
        self._scouts = Scouts(source, self._rhythm)
        self._main: Trail | None = None
        self._rounds = 1
        self._streamed_to: int | None = None

    def fetch(self, scanner: Scanner) -> Plan[bytes]:
        self._main = main = self._main or Trail(scanner, self._rhythm, 0)
        if not main.can_advance(self._source):
            yield from self._round(main)
        return (yield from main.next_bytes(self._source))

    def _round(self, main: Trail) -> Plan[None]:
        source, start = self._source, main.scanner.position
        trip = self._link.round_trip_bytes
        yield from self._scouts.advance(main)
        trails = [main, *self._scouts.trails]
        for trail in trails:
            trail.learn(2 * _margin(trip))
        spans, gain = self._probes(trails, trip)
        credit = self._credit(trails, trip)
        if self._streamed_to is not None:
            # Leaving a stream wastes the bytes in flight as well as a round trip.
            if min(start - self._streamed_to + gain, credit) < 3 * trip:
                return (yield from self._stream(main.scanner, self._streamed_to))
            source.settle()
            self._streamed_to = None
        self._rounds += 1
        if source.size - start <= min(trip, _LARGEST_ROUND):
            spans = [(start, source.size)]
        elif self._rounds == 2 and not main.has_hopped and credit >= 2 * trip:
            spans = [(start, start + max(main.scanner.needed, _SECOND_REQUEST))]
        elif gain < trip / 2 or credit < 2 * trip or main.stalls > 2 or not main.has_hopped:
            yield from source.origin.expect(start, None)
            return (yield from self._stream(main.scanner, start))
        elif self._rounds > _LEARNING_ROUNDS and (
            search := self._scouts.search(main, gain, trip, self._most_probes)
        ):
            spans = [*self._probes(trails, trip, spare=1)[0], search]
        for trail in trails:
            trail.stalls += 1
        return (yield from source.hold(spans))

    def _probes(self, trails: list[Trail], trip: int, spare: int = 0) -> tuple[list[Span], float]:
        """One round's ranges, and how many bytes they can be expected to let us skip."""
        source = self._source
        margin = _margin(trip)
        probes = merge(*(trail.probes(margin) for trail in trails), key=lambda p: -p[0].chance)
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

    def _credit(self, trails: list[Trail], trip: int) -> float:
        """How much more can be wasted before opening would be slower than promised."""
        covered = sum(trail.scanner.position - trail.origin for trail in trails)
        skipped = covered - self._source.meter.stats.bytes
        return skipped + _ALLOWANCE * self._source.size + (3 - self._rounds) * trip

    def _stream(self, scanner: Scanner, reached: int) -> Plan[None]:
        self._streamed_to = scanner.position + max(scanner.needed, _STREAM_STEP)
        # What goes by is kept for later reads, as far as the shelf has room.
        return self._source.hold([(max(reached, scanner.position - MIB), self._streamed_to)])


def _margin(trip: int) -> int:
    """Slack around a guess, for names and small tensors: about 2% of a round trip."""
    return min(max(trip // 48, 4 * KIB), 64 * KIB)
