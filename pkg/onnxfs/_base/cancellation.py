"""Stopping work that runs on other threads."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from threading import Event
from time import sleep

from onnxfs._base.locks import new_lock


class Cancelled(BaseException):
    """Unwinds a thread whose caller has stopped waiting. Callers never see it."""


class Scope:
    """Work that is cancelled as one."""

    def __init__(self) -> None:
        self._cancelled = Event()
        self._lock = new_lock()
        self._interrupts: list[Callable[[], object]] = []

    def cancel(self) -> None:
        """Wake whatever is blocked in this scope, and fail its next checkpoint."""
        with self._lock:
            self._cancelled.set()
            for interrupt in self._interrupts:
                interrupt()

    def wait(self, seconds: float) -> None:
        """Sleep, unless cancelled."""
        if self._cancelled.wait(seconds) if seconds else self._cancelled.is_set():
            raise Cancelled

    @contextmanager
    def interrupting(self, interrupt: Callable[[], object]) -> Iterator[None]:
        """Have `cancel` call `interrupt` while the block runs."""
        with self._lock:
            self.wait(0)
            self._interrupts.append(interrupt)
        try:
            yield
        finally:
            with self._lock:
                self._interrupts.remove(interrupt)


current: ContextVar[Scope | None] = ContextVar("onnxfs.scope", default=None)


def checkpoint() -> None:
    """Stop here if this thread's work was cancelled."""
    if scope := current.get():
        scope.wait(0)


def pause(seconds: float) -> None:
    """Sleep, but no longer than this thread's work is wanted."""
    scope = current.get()
    (scope.wait if scope else sleep)(seconds)


def on_cancel(interrupt: Callable[[], object]) -> AbstractContextManager[None]:
    """Call `interrupt`, from the cancelling thread, to break out of a blocking call."""
    scope = current.get()
    return scope.interrupting(interrupt) if scope else nullcontext()
