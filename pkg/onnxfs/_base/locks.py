"""Locks that a forked child finds free.

Only the forking thread lives on in the child, so a lock that another one held would never be
released. What such a lock guards must be usable at whichever statement that thread had reached.
"""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from threading import Lock, RLock
from typing import Any, TypeVar

from onnxfs._base.lifetime import LiveSet

T = TypeVar("T")

_locks: LiveSet[Any] = LiveSet()


def new_lock() -> Lock:
    _locks.add(lock := Lock())
    return lock


def new_reentrant_lock() -> RLock:
    _locks.add(lock := RLock())
    return lock


class cached_property(functools.cached_property[T]):  # noqa: N801
    """In Python 3.11, the standard one computes under a lock that all instances share."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        super().__init__(compute)
        self.lock = new_reentrant_lock()


def _free_abandoned_locks() -> None:
    for lock in _locks:
        if lock.acquire(blocking=False):
            lock.release()
        else:
            lock._at_fork_reinit()  # As `threading` and `logging` do with theirs.


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_free_abandoned_locks)
