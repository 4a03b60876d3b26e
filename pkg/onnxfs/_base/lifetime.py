"""Acting on an object's death without running Python code.

A pending Ctrl-C is raised in whichever Python code runs next. If that is a finalizer, the
interpreter prints the exception and carries on. So `def __del__`, `weakref.finalize` and
`WeakSet` are not used in this package.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Generic, TypeVar
from weakref import ref

T = TypeVar("T")


class Finalizer:
    """Calls `release` when its last reference goes. `release` must not be written in Python."""

    release: Callable[[], object] = int
    """Does nothing, for an instance whose construction was interrupted."""

    def __init__(self, release: Callable[[], object]) -> None:
        self.release = release

    # Looking the method up gives `release` itself, which the interpreter then calls.
    __del__ = property(attrgetter("release"))


class LiveSet(Generic[T]):
    """The objects that were added and are still alive."""

    def __init__(self) -> None:
        self._references: set[ref[T]] = set()

    def add(self, member: T) -> None:
        self._references.add(ref(member, self._references.discard))

    def __len__(self) -> int:
        return len(self._references)

    def __iter__(self) -> Iterator[T]:
        members = (reference() for reference in self._references.copy())
        return (member for member in members if member is not None)
