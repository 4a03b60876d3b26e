"""Estimates a network link from the requests that cross it."""

from __future__ import annotations

from collections import deque

from onnxfs._base import platform
from onnxfs._base.limits import KIB, MIB
from onnxfs._io.remote.splitting import SplitPolicy

_FASTEST = 250e6
"""Bytes a second. Beyond this a request costs more than the bytes that it would save."""

_SMALLEST_SAMPLE = 64 * KIB


class Link:
    """Latency and bandwidth. Estimates decide only what to fetch, never what is returned."""

    connections = platform.CONNECTIONS

    def __init__(self) -> None:
        self.latency = float("inf")
        """Seconds from a request to its headers. Delays only add, so the least is the truest."""
        self.splitting = SplitPolicy()
        self._transfers: deque[tuple[int, float]] = deque(maxlen=16)

    def replied(self, seconds: float) -> None:
        self.latency = min(self.latency, seconds)

    def transferred(self, size: int, seconds: float) -> None:
        """Note that `size` bytes had come `seconds` after they were asked for."""
        if size >= _SMALLEST_SAMPLE:
            self._transfers.append((size, seconds))

    @property
    def bandwidth(self) -> float:
        """Bytes a second. Large samples weigh most, since timing noise swamps small ones."""
        transfers = list(self._transfers)
        moved = sum(size for size, _ in transfers)
        spent = sum(max(seconds - self.latency, 0) for _, seconds in transfers)
        return moved / spent if moved < spent * _FASTEST else _FASTEST

    @property
    def round_trip_bytes(self) -> int:
        """How many bytes could have come in the time that one more round trip takes."""
        return int(min(max(self.latency * self.bandwidth, 16 * KIB), 64 * MIB))
