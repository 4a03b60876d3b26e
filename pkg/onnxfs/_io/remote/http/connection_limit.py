"""Uses fewer connections at once when a host turns the others away."""

from __future__ import annotations

import os
from collections import Counter
from contextlib import closing
from math import inf

from onnxfs._base.driver import Job, T
from onnxfs._base.locks import new_lock
from onnxfs._base.platform import CONNECTIONS
from onnxfs._base.waiting import let_others_run

_ROUNDS_BEFORE_GROWING = 4


class ConnectionLimit:
    """Counts the jobs that are talking to a host. There is no limit until the host shows one.

    A reply that lies unread is not counted, since its owner may be waiting here for another.
    """

    def __init__(self) -> None:
        self._jobs: Counter[int] = Counter()
        """By process, since those of a parent will never end in its forked child."""
        self._limit = inf
        self._lock = new_lock()

    @property
    def active(self) -> int:
        return self._jobs[os.getpid()]

    @property
    def room(self) -> int:
        """How many more connections are worth trying."""
        return int(min(self._limit, CONNECTIONS)) - self.active

    async def use(self, job: Job[T], *, is_connected: bool = False) -> T:
        """Run a job that needs one connection: when there is room, or now if it has one."""
        with closing(job):  # It may be cancelled before it starts.
            while not self._enter(even_if_full=is_connected):
                await let_others_run()
            try:
                result = await job
            finally:
                self._leave()
        with self._lock:
            # The host may only have been busy for a moment.
            self._limit += 1 / (_ROUNDS_BEFORE_GROWING * self._limit)
        return result

    async def give_way(self) -> bool:
        """For a job in `use` that was turned away: wait for another to end, if there is one."""
        with self._lock:
            if self.active <= 1:
                return False
            self._jobs[os.getpid()] -= 1
            self._limit = min(self._limit, self.active)
        try:
            while not self._enter(even_if_full=False):
                await let_others_run()
        except BaseException:
            self._enter(even_if_full=True)  # `use` is about to leave.
            raise
        return True

    def _enter(self, *, even_if_full: bool) -> bool:
        with self._lock:
            enters = even_if_full or self.active + 1 <= self._limit
            self._jobs[os.getpid()] += enters
        return enters

    def _leave(self) -> None:
        with self._lock:
            self._jobs[os.getpid()] -= 1
