"""Reads the structure of a remote model in few round trips.

Each miss is answered by hopping (the bytes needed, plus probes where the next headers may be) or
by streaming through. Both only fill the source's shelf: the scanner trusts nothing but the chain
of lengths, so a bad guess costs time and never changes the result.

Costs are counted in bytes of link time. A round trip costs `trip` of them.
"""

from __future__ import annotations

from itertools import islice

from onnxfs._format.catalog import Catalog
from onnxfs._format.scanner import Scanner
from onnxfs._plans.rhythm import Rhythm
from onnxfs._plans.scan import guard_download, scan
from onnxfs._storage.remote import RemoteSource
from onnxfs._vocabulary.limits import KIB, MIB
from onnxfs._vocabulary.ranges import Span, union
from onnxfs._vocabulary.steps import Plan

_FIRST_REQUEST = 256 * KIB
"""Holds the whole graph of a small model, and is long enough to time."""

_SECOND_REQUEST = MIB
_STREAM_STEP = 256 * KIB
_FEED = 64 * KIB

_SLOWER_THAN_DOWNLOAD = 0.12
"""The share of the download time that unlucky hops may waste before the rest is streamed."""

_LEAST_CHANCE = 0.05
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
        self._rhythm = Rhythm()
        self._holes_seen = 0
        self._structure_start = 0
        """Where the last payload that was worth hopping over ended."""
        self._rounds = 1
        self._misses_without_hop = 1
        self._stream_position: int | None = None

    def fetch(self, scanner: Scanner) -> Plan[bytes]:
        source, start = self._source, scanner.position
        if source.reach(start) < start + scanner.needed:
            yield from source.hold((yield from self._next_spans(scanner)))
        length = max(scanner.needed, min(source.reach(start) - start, _FEED))
        return (yield from source.peek(start, length))

    def _next_spans(self, scanner: Scanner) -> Plan[list[Span]]:
        source, start = self._source, scanner.position
        link = source.origin.link
        trip = link.round_trip_bytes
        self._learn(scanner, trip // link.connections)
        needed_stop = start + scanner.needed
        spans, gain = self._probes(start, needed_stop, trip)
        credit = self._credit(start, trip)
        if self._stream_position is not None:
            # Leaving a stream wastes the bytes in flight as well as a round trip.
            if start - self._stream_position + gain < 3 * trip or credit < 3 * trip:
                return self._stream_through(start, needed_stop, self._stream_position)
            source.settle()
            self._stream_position = None
        self._rounds += 1
        self._misses_without_hop += 1
        if source.size - start <= trip:
            return [(start, source.size)]
        if self._rounds == 2 and not self._structure_start and credit >= 2 * trip:
            return [(start, max(needed_stop, start + _SECOND_REQUEST))]
        if gain < trip / 2 or credit < 2 * trip or self._misses_without_hop > 2:
            yield from source.expect(start, None)
            return self._stream_through(start, needed_stop, start)
        return spans

    def _learn(self, scanner: Scanner, worth_hopping: int) -> None:
        for start, stop, _ in scanner.holes[self._holes_seen :]:
            if stop - start >= worth_hopping:
                self._rhythm.observe(start - self._structure_start, stop - start)
                self._structure_start = stop
                self._misses_without_hop = 0
        self._holes_seen = len(scanner.holes)

    def _probes(self, start: int, needed_stop: int, trip: int) -> tuple[list[Span], float]:
        """One round's ranges, and how many bytes they can be expected to let us skip."""
        source = self._source
        margin = min(max(trip // 32, 4 * KIB), 256 * KIB)
        guesses = self._rhythm.guesses(self._structure_start, _LEAST_CHANCE)
        here = next(guesses)
        # Structure that has outrun one guess at its length may go on for long.
        reach = margin * 16**self._misses_without_hop
        spans = [(start, max(needed_stop, here.start + here.lead + margin, start + reach))]
        gain = here.gain
        for guess in islice(guesses, _MOST_GUESSES):
            first, last = max(guess.start - margin // 2, start), guess.start + guess.lead + margin
            if first >= source.size or source.reach(first) >= min(last, source.size):
                continue
            joined = union([*spans, (first, last)], margin)
            if len(joined) > source.origin.link.connections:
                break
            spans = joined
            gain += guess.chance * guess.gain
        return spans, gain

    def _credit(self, position: int, trip: int) -> float:
        """How much more can be wasted before opening would be slower than promised."""
        skipped = position - self._source.meter.stats.bytes
        allowance = _SLOWER_THAN_DOWNLOAD * self._source.size + 3 * trip
        return skipped + allowance - self._rounds * trip

    def _stream_through(self, start: int, needed_stop: int, reached: int) -> list[Span]:
        self._stream_position = max(needed_stop, start + _STREAM_STEP)
        # What goes by is kept for later reads, as far as the shelf has room.
        return [(max(reached, start - _SECOND_REQUEST), self._stream_position)]
