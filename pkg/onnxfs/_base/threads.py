"""Runs jobs side by side on threads that last only as long as the jobs, so a fork loses none."""

from __future__ import annotations

from _thread import start_new_thread
from collections.abc import Sequence
from threading import Lock
from typing import Any

from onnxfs._base.cancellation import Cancelled, Scope, on_cancel
from onnxfs._base.driver import Job, T, run_in
from onnxfs._base.locks import new_lock


def on_threads(jobs: Sequence[Job[T]], width: int) -> list[T]:
    """The calling thread is one of the `width`.

    The others are not `Thread` objects, whose finalizer is Python code and can swallow a Ctrl-C.
    """
    results: list[Any] = [None] * len(jobs)
    failures: list[BaseException] = []
    queue = list(enumerate(jobs))[::-1]
    scope = Scope()

    def work(busy: Lock) -> None:
        with busy:
            try:
                while taken := _pop(queue):
                    scope.wait(0)
                    results[taken[0]] = run_in(scope, taken[1])
            except BaseException as failure:
                failures.append(failure)
                scope.cancel()

    locks = [new_lock() for _ in jobs[:width]]
    try:
        with on_cancel(scope.cancel):
            for lock in locks[1:]:
                start_new_thread(work, (lock,))
            work(locks[0])
            _join(locks)
        if failures:
            # Ctrl-C outranks an error, which outranks the cancellations that it caused.
            raise min(failures, key=lambda e: (isinstance(e, Cancelled), isinstance(e, Exception)))
        return results.copy()
    except BaseException:
        scope.cancel()
        _join(locks)
        raise
    finally:
        # A thread that has yet to start or to end still refers to these.
        for shared in (queue, results, failures):
            shared.clear()


def _pop(queue: list[T]) -> T | None:
    try:
        return queue.pop()
    except IndexError:
        return None


def _join(locks: list[Lock]) -> None:
    for lock in locks:
        with lock:
            pass
