"""Extra scanners that start in the middle of a remote file, so that chains advance side by side.

Their outlines are thrown away. They matter only for the bytes that they have fetched ahead.
"""

from __future__ import annotations

from itertools import count, islice

from onnxfs._base.limits import MIB
from onnxfs._base.ranges import Span
from onnxfs._io.remote.source import RemoteSource
from onnxfs._open.prefetch.cursor import Cursor
from onnxfs._open.prefetch.predictor import HeaderPredictor
from onnxfs._open.prefetch.resync import GraphScanner, find_initializer
from onnxfs.errors import FormatError, LimitError

_SHARE_OF_FILE = 0.015
_TRIPS = 12
"""Looking for places to start from may cost this share of the file, or this many round trips."""

_SATURATED = 0.75
"""When this share of the probes would hit anyway, another cursor has nothing to add."""

_GOLDEN = 0.618034
"""Its multiples spread evenly, so a failed search does not land in the same tensor again."""


class MidFileCursors:
    def __init__(self, source: RemoteSource, predictor: HeaderPredictor) -> None:
        self.cursors: list[Cursor] = []
        """In file order, all ahead of the main one."""
        self._source = source
        self._predictor = predictor
        self._retired_origins: list[int] = []
        self._searching: Span | None = None
        self._fractions = ((0.25 + step * _GOLDEN) % 1 for step in count())
        self._spent = 0

    def search(self, main: Cursor, gain: float, trip: int, probes: int) -> Span | None:
        """A range to look for a header in, if one more cursor would save more than it costs."""
        cursors = [main, *self.cursors]
        start, stop = max(map(self._ahead_of, cursors), key=lambda span: span[1] - span[0])
        rounds_saved = (stop - start) / (max(gain, trip) / len(cursors)) / 2
        # Finding a header takes about one payload's worth of reading, whatever the window.
        window = min(trip, MIB)
        if (
            sum(cursor.foresight(probes) for cursor in cursors) > _SATURATED * probes * len(cursors)
            or len(cursors) >= probes
            or self._spent + window > max(_SHARE_OF_FILE * self._source.size, _TRIPS * trip)
            or rounds_saved * trip < self._predictor.mean_size * len(cursors)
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

    async def advance(self, main: Cursor) -> None:
        """Take each cursor as far as the held bytes go, and drop those with nothing left to do."""
        if self._searching:
            (start, stop), self._searching = self._searching, None
            found = find_initializer(await self._source.peek(start, stop - start))
            if found is not None:
                scanner = GraphScanner(main.scanner, start + found)
                self.cursors.append(Cursor(scanner, self._predictor, scanner.position))
                self.cursors.sort(key=lambda cursor: cursor.origin)
        for cursor in list(self.cursors):
            if cursor.origin <= main.scanner.position or not await self._follow(cursor):
                self.cursors.remove(cursor)
                self._retired_origins.append(cursor.origin)

    async def _follow(self, cursor: Cursor) -> bool:
        scanner, limit = cursor.scanner, self._ahead_of(cursor)[1]
        while scanner.needed and scanner.position < limit:
            if not cursor.can_advance(self._source):
                return True
            data = await cursor.next_bytes(self._source)
            try:
                scanner.feed(data)
            except (FormatError, LimitError):
                break
        return False

    def _ahead_of(self, cursor: Cursor) -> Span:
        """What is left for a cursor before it meets the start of another."""
        position = cursor.scanner.position
        origins = [*(other.origin for other in self.cursors), *self._retired_origins]
        return position, min((at for at in origins if at > position), default=self._source.size)
