"""Plans, and the steps they yield when they have to wait.

A plan is a generator. It does whatever it can at once and yields a step only to wait, so the
same code runs under a blocking call and under `await`. A driver carries out the step and sends
back its result, or throws in its error.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Generator, Sequence
from threading import Lock
from typing import Any, NamedTuple, TypeAlias, TypeVar

T = TypeVar("T")


class Together(NamedTuple):
    """Run plans, `width` at a time. The first failure stops the rest."""

    plans: Sequence[Plan[Any]]
    width: int


class Pause(NamedTuple):
    """Let time pass."""

    seconds: float


class Turn(NamedTuple):
    """Let another thread or task, which holds a lock, get on."""


class Promise(NamedTuple):
    """Wait for the event loop. `blocking` does the same work where the loop cannot run."""

    start: Callable[[], Awaitable[Any]]
    blocking: Callable[[], Any] | None = None


Step: TypeAlias = Together | Pause | Turn | Promise
Plan: TypeAlias = Generator[Step, Any, T]


def ready(value: T) -> Plan[T]:
    """A plan with nothing to wait for."""
    yield from ()
    return value


def acquire(lock: Lock) -> Plan[None]:
    """Take a lock that is held across waits, without stopping an event loop."""
    while not lock.acquire(blocking=False):
        yield Turn()


def together(plans: Sequence[Plan[T]], width: int) -> Plan[list[T]]:
    """The results of `plans`, in order, run at most `width` at a time."""
    results: list[T] = []
    if min(width, len(plans)) > 1:
        results = yield Together(plans, width)
    else:
        for plan in plans:
            results.append((yield from plan))
    return results
