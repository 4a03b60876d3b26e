"""Extra scanners that start in the middle of a remote file, so that chains advance side by side.

Their outlines are thrown away. They matter only for the bytes they get onto the shelf.
"""

from __future__ import annotations

from itertools import count, islice

from onnxfs._format.resync import GraphScanner, find_initializer
from onnxfs._plans.rhythm import Rhythm
from onnxfs._plans.trail import Trail
from onnxfs._storage.remote import RemoteSource
from onnxfs._vocabulary.errors import FormatError, LimitError
from onnxfs._vocabulary.limits import MIB
from onnxfs._vocabulary.ranges import Span
from onnxfs._vocabulary.steps import Plan

_SHARE_OF_FILE = 0.015
_TRIPS = 12
"""Looking for places to start from may cost this share of the file, or this many round trips."""

_SATURATED = 0.75
"""When this share of the probes would hit anyway, a scout has nothing to add."""

_GOLDEN = 0.618034
"""Its multiples spread evenly, so a failed search does not land in the same tensor again."""


class Scouts:
    def __init__(self, source: RemoteSource, rhythm: Rhythm) -> None:
        self.trails: list[Trail] = []
        """In file order, all ahead of the main one."""
        self._source = source
        self._rhythm = rhythm
        self._retired_origins: list[int] = []
        self._searching: Span | None = None
        self._fractions = ((0.25 + step * _GOLDEN) % 1 for step in count())
        self._spent = 0

    def search(self, main: Trail, gain: float, trip: int, probes: int) -> Span | None:
        """A range to look for a header in, if one more scout would save more than it costs."""
        trails = [main, *self.trails]
        start, stop = max(map(self._ahead_of, trails), key=lambda span: span[1] - span[0])
        rounds_saved = (stop - start) / (max(gain, trip) / len(trails)) / 2
        # Finding a header takes about one payload's worth of reading, whatever the window.
        window = min(trip, MIB)
        if (
            sum(trail.foresight(probes) for trail in trails) > _SATURATED * probes * len(trails)
            or len(trails) >= probes
            or self._spent + window > max(_SHARE_OF_FILE * self._source.size, _TRIPS * trip)
            or rounds_saved * trip < self._rhythm.mean_size * len(trails)
            or not main.scanner.holes[-1].is_weight
        ):
            return None
        # The points depend on the file alone, so a model opens the same way from run to run.
        points = (int(self._source.size * fraction) for fraction in islice(self._fractions, 100))
        eighth = (stop - start) // 8
        if not (middle := next((at for at in points if start + eighth < at < stop - eighth), 0)):
            return None
        self._spent += window
        self._searching = middle, min(middle + window, self._source.size)
        return self._searching

    def advance(self, main: Trail) -> Plan[None]:
        """Take each scout as far as the held bytes go, and retire those with nothing left to do."""
        if self._searching:
            (start, stop), self._searching = self._searching, None
            found = find_initializer((yield from self._source.peek(start, stop - start)))
            if found is not None:
                scanner = GraphScanner(main.scanner, start + found)
                self.trails.append(Trail(scanner, self._rhythm, scanner.position))
                self.trails.sort(key=lambda trail: trail.origin)
        for trail in list(self.trails):
            if trail.origin <= main.scanner.position or not (yield from self._follow(trail)):
                self.trails.remove(trail)
                self._retired_origins.append(trail.origin)

    def _follow(self, trail: Trail) -> Plan[bool]:
        scanner, limit = trail.scanner, self._ahead_of(trail)[1]
        while scanner.needed and scanner.position < limit:
            if not trail.can_advance(self._source):
                return True
            data = yield from trail.next_bytes(self._source)
            try:
                scanner.feed(data)
            except (FormatError, LimitError):
                break
        return False

    def _ahead_of(self, trail: Trail) -> Span:
        """What is left for a trail before it meets the start of another."""
        position = trail.scanner.position
        origins = [*(other.origin for other in self.trails), *self._retired_origins]
        return position, min((at for at in origins if at > position), default=self._source.size)
