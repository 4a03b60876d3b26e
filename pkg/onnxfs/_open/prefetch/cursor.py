"""A scanner's way through a remote file, and what it may need next."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from onnxfs._base.limits import KIB
from onnxfs._base.ranges import Span
from onnxfs._format.scanner import Scanner
from onnxfs._io.remote.source import RemoteSource
from onnxfs._open.prefetch.predictor import Context, Guess, HeaderPredictor

_FEED = 64 * KIB


class Cursor:
    def __init__(self, scanner: Scanner, predictor: HeaderPredictor, origin: int) -> None:
        self.scanner = scanner
        self.origin = origin
        self.stalls = 0
        """Rounds since it last passed a payload that was worth hopping over."""
        self._predictor = predictor
        self._recent: Context = ()
        self._holes_seen = 0
        self._structure_start = origin

    @property
    def has_hopped(self) -> bool:
        return bool(self._recent)

    def can_advance(self, source: RemoteSource) -> bool:
        """Whether what the scanner needs is held."""
        return source.reach(self.scanner.position) >= self.scanner.position + self.scanner.needed

    async def next_bytes(self, source: RemoteSource) -> bytes:
        start = self.scanner.position
        return await source.peek(
            start, max(self.scanner.needed, min(source.reach(start) - start, _FEED))
        )

    def learn(self, worth_hopping: int) -> None:
        """Take in the payloads passed since last time. Short ones count as structure."""
        for start, stop, _ in self.scanner.holes[self._holes_seen :]:
            if stop - start >= worth_hopping:
                lead = start - self._structure_start
                self._recent = self._predictor.observe(self._recent, lead, start, stop)
                self._structure_start = stop
                self.stalls = 0
        self._holes_seen = len(self.scanner.holes)

    def foresight(self, probes: int) -> float:
        """How many of this many probes can be expected to hit."""
        guesses = self._predictor.guesses(self._recent, self._structure_start)
        return sum(guess.chance for guess in islice(guesses, probes))

    def probes(self, margin: int) -> Iterator[tuple[Guess, Span]]:
        """The range that it needs now, and then those it may need, likeliest first."""
        start = self.scanner.position
        guesses = self._predictor.guesses(self._recent, self._structure_start)
        here = next(guesses)
        # Structure that has outrun one guess at its length may go on for long.
        length = max(self.scanner.needed, margin * 8 ** min(self.stalls, 2))
        yield here, (start, max(start + length, here.start + here.lead + margin))
        for guess in guesses:
            if (stop := guess.start + guess.lead + margin) > start:
                yield guess, (max(guess.start - margin // 2, start), stop)
