"""What a round of hopping costs: the link's latency, and the work of making its requests."""

from __future__ import annotations

from collections import deque

from onnxfs._io.remote.link import Link

_UNNOTICED = 0.05
"""Seconds. Until hopping has taken so long, saving bytes counts for more than saving time."""

_FEWEST_SAMPLES = 3


class RoundTimer:
    """In a browser a round takes some 15 ms on the quickest link: megabytes of a stream."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._rounds: deque[tuple[int, float]] = deque(maxlen=8)
        self._running: tuple[int, float] | None = None
        self._count = 0
        self._next_doubt = _FEWEST_SAMPLES + 1

    def start(self, size: int) -> None:
        """A round begins that fetches `size` bytes."""
        self._running = size, self._link.clock()

    def stop(self) -> None:
        """All that the round brought has been scanned."""
        if self._running:
            (size, started), self._running = self._running, None
            self._rounds.append((size, self._link.clock() - started))
            self._count += 1

    def doubts_bandwidth(self) -> bool:
        """True now and then, while rounds are mostly work. Those say little of the link's speed."""
        if self._count < self._next_doubt or self.seconds <= 2 * self._link.latency:
            return False
        self._next_doubt = 4 * self._count
        return True

    @property
    def seconds(self) -> float:
        """What one more round would take besides its bytes. One slow round does not change it."""
        link, bandwidth = self._link, self._link.bandwidth
        if self._count < _FEWEST_SAMPLES:
            return link.latency
        waits = sorted(seconds - size / bandwidth for size, seconds in self._rounds)
        usual = waits[(len(waits) - 1) // 2]
        return max(usual, link.latency) if usual * self._count > _UNNOTICED else link.latency
