"""Uses fewer connections at once when a host turns the others away."""

from __future__ import annotations

from math import inf
from typing import TypeVar

from onnxfs._vocabulary.locks import new_lock
from onnxfs._vocabulary.steps import Plan, Turn

T = TypeVar("T")

_ROUNDS_BEFORE_GROWING = 4


class ConnectionLimit:
    """Counts the plans that are talking to a host. There is no limit until the host shows one.

    A reply that lies unread is not counted, since its owner may be waiting here for another.
    """

    def __init__(self) -> None:
        self._active = 0
        self._limit = inf
        self._lock = new_lock()

    def use(self, plan: Plan[T], *, is_connected: bool = False) -> Plan[T]:
        """Run a plan that needs one connection: when there is room, or now if it has one."""
        while not self._enter(even_if_full=is_connected):
            yield Turn()
        try:
            result = yield from plan
        finally:
            self._leave()
        with self._lock:
            # The host may only have been busy for a moment.
            self._limit += 1 / (_ROUNDS_BEFORE_GROWING * self._limit)
        return result

    def give_way(self) -> Plan[bool]:
        """For a plan in `use` that was turned away: wait for another to end, if there is one."""
        with self._lock:
            if self._active <= 1:
                return False
            self._active -= 1
            self._limit = min(self._limit, self._active)
        try:
            while not self._enter(even_if_full=False):
                yield Turn()
        except BaseException:
            self._enter(even_if_full=True)  # `use` is about to leave.
            raise
        return True

    def _enter(self, *, even_if_full: bool) -> bool:
        with self._lock:
            enters = even_if_full or self._active + 1 <= self._limit
            self._active += enters
        return enters

    def _leave(self) -> None:
        with self._lock:
            self._active -= 1
