"""Guesses where the coming headers lie, from the sizes of the payloads so far.

ONNX has no index, but layers repeat. This is the model that text compressors use (prediction by
partial matching), with payload sizes for letters.
"""

from __future__ import annotations

from collections.abc import Iterator
from heapq import heappop, heappush
from typing import NamedTuple

_ORDERS = (6, 4, 3, 2, 1, 0)
"""How many past sizes each context holds. Longer ones are believed first."""

_DOUBT = 0.8
"""The weight of "something new", against 1 for each sighting."""

_FADING = 0.85
_MOST_FOLLOWERS = 16
_LEAST_CHANCE = 0.1

Context = tuple[int, ...]


class Stride(NamedTuple):
    """Some structure, and then a payload."""

    chance: float
    lead: int
    size: int


class Guess(NamedTuple):
    """Structure that may resume after a payload."""

    chance: float
    start: int
    lead: int
    """How long it probably goes on."""
    gain: float
    """The expected size of the payload that it reveals."""


class HeaderPredictor:
    def __init__(self) -> None:
        self.mean_size = 0.0
        self._seen: set[int] = set()
        self._followers: dict[Context, dict[int, Stride]] = {}

    def observe(self, recent: Context, lead: int, start: int, stop: int) -> Context:
        """Learn from a payload that came after `recent` ones, and return the context it leaves."""
        if start not in self._seen:
            self._seen.add(start)
            self.mean_size += (stop - start - self.mean_size) / len(self._seen)
            self._count(recent, lead, stop - start)
        return _extended(recent, stop - start)

    def _count(self, recent: Context, lead: int, size: int) -> None:
        for context in self._contexts(recent):
            followers = self._followers.get(context, {})
            weight = followers.pop(size).chance if size in followers else 0.0
            kept = list(followers.values())[-_MOST_FOLLOWERS:]
            self._followers[context] = {
                **{old.size: old._replace(chance=old.chance * _FADING) for old in kept},
                size: Stride(weight * _FADING + 1, lead, size),
            }

    def guesses(self, recent: Context, start: int) -> Iterator[Guess]:
        """From `start`, where the last payload ended, the likeliest places first."""
        frontier = [(-1.0, start, recent)]
        while frontier:
            rank, position, recent = heappop(frontier)
            strides = self._strides(recent)
            known = sum(stride.chance for stride in strides) or 1
            gain = sum(stride.chance * stride.size for stride in strides) / known
            yield Guess(-rank, position, max(strides).lead if strides else 0, gain)
            for chance, lead, size in strides:
                if -rank * chance >= _LEAST_CHANCE:
                    after = _extended(recent, size)
                    heappush(frontier, (rank * chance, position + lead + size, after))

    def _strides(self, recent: Context) -> list[Stride]:
        blended: dict[int, Stride] = {}
        unassigned = 1.0
        for context in self._contexts(recent):
            followers = self._followers.get(context, {}).values()
            share = unassigned / (sum(stride.chance for stride in followers) + _DOUBT)
            for weight, lead, size in followers:
                chance, lead, _ = blended.get(size) or (0.0, lead, size)  # noqa: PLW2901
                blended[size] = Stride(chance + share * weight, lead, size)
            unassigned = share * _DOUBT
        return list(blended.values())

    @staticmethod
    def _contexts(recent: Context) -> list[Context]:
        return [recent[len(recent) - order :] for order in _ORDERS if order <= len(recent)]


def _extended(recent: Context, size: int) -> Context:
    return (*recent, size)[-_ORDERS[0] :]
