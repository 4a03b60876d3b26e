"""Estimates a network link from the requests that cross it."""

from __future__ import annotations

from collections import deque
from time import perf_counter

from onnxfs._base import platform
from onnxfs._base.limits import KIB, MIB
from onnxfs._io.remote.splitting import SplitPolicy

FASTEST = 250e6
"""Bytes a second. Beyond this a request costs more than the bytes that it would save."""

_SMALLEST_SAMPLE = 64 * KIB


class Link:
    """Latency and bandwidth. Estimates decide only what to fetch, never what is returned."""

    connections = platform.CONNECTIONS
    clock = staticmethod(perf_counter)

    def __init__(self) -> None:
        self.latency = float("inf")
        """Seconds from a request to its headers. Delays only add, so the least is the truest."""
        self.splitting = SplitPolicy()
        self._transfers: deque[tuple[int, float]] = deque(maxlen=16)
        self._streamed: deque[tuple[int, float]] = deque(maxlen=16)

    def replied(self, seconds: float) -> None:
        self.latency = min(self.latency, seconds)

    def transferred(self, size: int, seconds: float) -> None:
        """Note that `size` bytes had come `seconds` after they were asked for."""
        if size >= _SMALLEST_SAMPLE:
            self._transfers.append((size, max(seconds - self.latency, 0)))

    def streamed(self, size: int, seconds: float) -> None:
        """Note that a reply that was already open took `seconds` to bring `size` more bytes."""
        if size >= _SMALLEST_SAMPLE:
            self._transfers.append((size, seconds))
            self._streamed.append((size, seconds))

    @property
    def bandwidth(self) -> float:
        """Bytes a second. The work of making many short requests must not pass for a slow link."""
        return max(_speed(list(self._transfers)), _speed(list(self._streamed))) or FASTEST

    @property
    def round_trip_bytes(self) -> int:
        """How many bytes could have come in the time that one more round trip takes."""
        return self.bytes_in(self.latency)

    def bytes_in(self, seconds: float) -> int:
        """What a wait of this length costs, in bytes that could have come."""
        return int(min(max(seconds * self.bandwidth, 16 * KIB), 64 * MIB))


def _speed(samples: list[tuple[int, float]]) -> float:
    """Large samples weigh most, since timing noise swamps small ones. Zero if there are none."""
    moved = sum(size for size, _ in samples)
    return moved and moved / max(sum(seconds for _, seconds in samples), moved / FASTEST)
