"""Decides, from measured speeds, whether several connections beat one. No I/O.

One connection is timed until its speed is steady. If much is left to read, a short trial on a few
connections follows. Reads are then split for as long as that stays faster.
"""

from __future__ import annotations

from time import perf_counter
from typing import NamedTuple

from onnxfs._base.limits import KIB, MIB
from onnxfs._base.locks import new_lock

SMALLEST_SPLIT = 4 * MIB

_SHORTEST_TRIP = 0.03
"""Seconds. Anything timed over less says more of the scheduler than of the link."""

_LONGEST_TRIP = 0.08
"""The only latency yet seen may be that of a first request, with its lookup and handshakes."""

_STEADY = 4 / 3
"""Two samples this close show that TCP has got up to speed, and that no backlog is left."""

_FAST_ENOUGH = 150e6
"""Bytes a second. Beyond this, the processor is the likelier limit."""

_TRIPS_LEFT_FOR_A_TRIAL = 20
"""A trial that fails costs about one round trip."""

_TRIPS_IN_A_PART = 2
_TRIAL_PARTS = 4, 6
_GAIN_TO_BEGIN = 1.5
_GAIN_TO_GO_ON = 1.15
_FIRST_PAUSE = 5.0
"""Seconds from a trial that failed to the next."""

_LONGEST_PART = 16 * MIB


class Plan(NamedTuple):
    """How the next stretch of a file may be divided."""

    fewest_parts: int
    most_parts: int
    shortest_part: int
    longest_part: int


class Speedometer:
    """Times one connection, in samples of about a round trip."""

    def __init__(self) -> None:
        self.steady: float | None = None
        """Bytes a second, if the last two samples agree."""
        self.step = 256 * KIB
        """How much to read before looking again."""
        self._previous = self._seconds = 0.0
        self._size = 0

    def add(self, size: int, seconds: float, latency: float) -> None:
        trip = _trip(latency)
        self._size += size
        self._seconds += seconds
        if size >= self.step and seconds < trip / 4:
            self.step *= 2
        if self._seconds >= trip * 0.9:
            speed = self._size / self._seconds
            slower, faster = sorted((speed, self._previous))
            self.steady = faster if faster < slower * _STEADY else None
            self.step = max(int(speed * trip / 2), 256 * KIB)
            self._previous, self._size, self._seconds = speed, 0, 0.0


class SplitPolicy:
    """What one model has learnt about its host. Only the holder of `turn` may call it.

    `others` counts the connections that other reads are using. They are taken to be as fast as
    the caller's, so that taking bandwidth from them does not pass for a gain.
    """

    def __init__(self) -> None:
        self.turn = new_lock()
        """One read is split at a time, since it takes every connection that is free."""
        self._helps = False
        self._unsplit_speed = 0.0
        self._part = self._size = 0
        self._seconds = self._next_trial = 0.0
        self._pause = _FIRST_PAUSE

    def plan(self, speed: float | None, left: int, latency: float, others: int) -> Plan | None:
        """For a read with `left` bytes to go, whose one connection has a steady `speed`."""
        if self._helps:
            return Plan(2, left, min(self._part, MIB), _LONGEST_PART)
        if not speed or speed > _FAST_ENOUGH or perf_counter() < self._next_trial:
            return None
        trip = speed * _trip(latency)
        if left < _TRIPS_LEFT_FOR_A_TRIAL * trip:
            return None
        self._unsplit_speed = speed * (1 + others)
        self._part = int(min(max(_TRIPS_IN_A_PART * trip, 256 * KIB), 4 * MIB))
        return Plan(*_TRIAL_PARTS, self._part, self._part)

    def record(self, size: int, parts: int, others: int, seconds: float, waited: float) -> None:
        """Note that a plan brought `size` bytes in `seconds`, `waited` of them for headers."""
        size = size * (parts + others) // parts
        if self._helps:
            self._size += size
            self._seconds += seconds
            self._helps = self._size > _GAIN_TO_GO_ON * self._unsplit_speed * self._seconds
        else:
            # A trial is short and its connections are new, so the wait would hide its gain.
            self._helps = size > _GAIN_TO_BEGIN * self._unsplit_speed * (seconds - waited)
            self._size, self._seconds = size, seconds - waited
        if not self._helps:
            self._next_trial = perf_counter() + self._pause
            self._pause *= 4


def _trip(latency: float) -> float:
    return min(max(latency, _SHORTEST_TRIP), _LONGEST_TRIP)
