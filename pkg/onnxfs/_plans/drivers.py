"""Runs plans: one driver blocks, and one awaits.

Natively, I/O blocks and concurrency is threads, so an `_async` call hands the blocking driver
to a thread. In Pyodide, I/O is promises, so a blocking call suspends into the awaiting driver
where JSPI allows, and otherwise takes each step's blocking form.

An exception that leaves a driver holds none of the plan's buffers, however long it is kept.
"""

from __future__ import annotations

from _thread import start_new_thread
from collections.abc import Callable, Coroutine
from contextlib import closing
from functools import wraps
from threading import Lock
from typing import Any, ParamSpec

from onnxfs._storage import platform
from onnxfs._vocabulary import cancellation
from onnxfs._vocabulary.cancellation import Cancelled, Scope, on_cancel
from onnxfs._vocabulary.errors import UnsupportedError
from onnxfs._vocabulary.locks import new_lock
from onnxfs._vocabulary.steps import Pause, Plan, Promise, Step, T, Together
from onnxfs._vocabulary.tracebacks import ReleaseFrames

P = ParamSpec("P")

_TURN_SECONDS = 0.002
_waiting_tasks: set[object] = set()


class _CannotBlock(BaseException):
    """A step needs the event loop. No plan may mistake this for a failure of its own."""


def blocking(plan: Callable[P, Plan[T]]) -> Callable[P, T]:
    """Make a blocking function of a plan."""

    @wraps(plan)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        return run(plan(*args, **kwargs), f"{plan.__name__}_async")

    return call


def twin(function: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    """The `_async` form of a function that `blocking` made."""
    plan: Callable[P, Plan[T]] = function.__wrapped__  # type: ignore[attr-defined]

    @wraps(plan)
    async def call(*args: P.args, **kwargs: P.kwargs) -> T:
        return await run_async(plan(*args, **kwargs))

    call.__name__ += "_async"
    call.__qualname__ += "_async"
    return call


def run(plan: Plan[T], twin_name: str) -> T:
    """Block until `plan` is done. Where that cannot be, the error points to `twin_name`."""
    try:
        return _block(plan)
    except _CannotBlock:
        raise UnsupportedError(
            "This call has to wait, and here Python cannot block (no JSPI). "
            f"Use `await` with {twin_name}(...) instead."
        ) from None


async def run_async(plan: Plan[T]) -> T:
    """Await `plan`. By the time a cancellation comes out, nothing of it is still running."""
    with ReleaseFrames():
        return await (_await(plan) if platform.IN_PYODIDE else _await_thread(plan))


async def _await_thread(plan: Plan[T]) -> T:
    import asyncio

    scope = Scope()
    unstarted = new_lock()

    def start() -> Any:
        return _block_in(scope, plan) if unstarted.acquire(blocking=False) else None

    work: asyncio.Future[T] = asyncio.ensure_future(asyncio.to_thread(start))
    try:
        return await asyncio.shield(work)
    except asyncio.CancelledError:
        scope.cancel()
        if unstarted.acquire(blocking=False):
            work.cancel()  # It is still queued, perhaps behind calls that will take long.
        await asyncio.gather(work, return_exceptions=True)
        raise


def _block(plan: Plan[T]) -> T:
    resume: Callable[[Any], Step] = plan.send
    outcome: Any = None
    with ReleaseFrames(), closing(plan):
        while True:
            try:
                step = resume(outcome)
            except StopIteration as finished:
                return finished.value  # type: ignore[no-any-return]
            finally:
                outcome = None  # An error's traceback holds this frame, which makes a cycle.
            try:
                resume, outcome = plan.send, _block_on(step)
            except Exception as error:
                resume, outcome = plan.throw, error


async def _await(plan: Plan[T]) -> T:
    resume: Callable[[Any], Step] = plan.send
    outcome: Any = None
    with ReleaseFrames(), closing(plan):
        while True:
            try:
                step = resume(outcome)
            except StopIteration as finished:
                return finished.value  # type: ignore[no-any-return]
            finally:
                outcome = None  # An error's traceback holds this frame, which makes a cycle.
            try:
                resume, outcome = plan.send, await _await_on(step)
            except Exception as error:
                resume, outcome = plan.throw, error


def _block_on(step: Step) -> Any:
    if platform.can_suspend():
        return platform.suspend(_await_on(step))
    if isinstance(step, Together):
        return list(map(_block, step.plans)) if platform.IN_PYODIDE else _on_threads(step)
    if isinstance(step, Pause):
        return cancellation.pause(step.seconds)
    if isinstance(step, Promise) and step.blocking:
        return step.blocking()
    if platform.IN_PYODIDE:
        raise _CannotBlock
    return cancellation.pause(_TURN_SECONDS)


async def _await_on(step: Step) -> Any:
    import asyncio

    if isinstance(step, Promise):
        return await step.start()
    if isinstance(step, Pause):
        return await asyncio.sleep(step.seconds)
    if not isinstance(step, Together):
        return await _take_turn()
    results: list[Any] = [None] * len(step.plans)
    queue = enumerate(step.plans)

    async def work() -> None:
        for index, plan in queue:
            results[index] = await _await(plan)

    workers = [asyncio.ensure_future(work()) for _ in step.plans[: step.width]]
    try:
        await asyncio.gather(*workers)
    except BaseException:
        for worker in workers:
            worker.cancel()
        await asyncio.gather(*workers, return_exceptions=True)
        raise
    return results


async def _take_turn() -> None:
    """The more tasks wait, the longer each does, or they would starve the one they wait for."""
    import asyncio

    _waiting_tasks.add(task := asyncio.current_task())
    try:
        await asyncio.sleep(_TURN_SECONDS * max(len(_waiting_tasks) / 2, 1))
    finally:
        _waiting_tasks.discard(task)


def _block_in(scope: Scope, plan: Plan[T]) -> T:
    token = cancellation.current.set(scope)
    try:
        return _block(plan)
    finally:
        cancellation.current.reset(token)


def _on_threads(step: Together) -> list[Any]:
    """Threads live for one step, so none is lost in a fork.

    They are not `Thread` objects, whose finalizer is Python code and so can swallow a Ctrl-C.
    """
    results: list[Any] = [None] * len(step.plans)
    failures: list[BaseException] = []
    queue = list(enumerate(step.plans))[::-1]
    scope = Scope()

    def work(busy: Lock) -> None:
        with busy:
            try:
                while taken := _pop(queue):
                    scope.wait(0)
                    results[taken[0]] = _block_in(scope, taken[1])
            except BaseException as failure:
                failures.append(failure)
                scope.cancel()

    locks = [new_lock() for _ in step.plans[: step.width]]
    try:
        with on_cancel(scope.cancel):
            for lock in locks[1:]:
                start_new_thread(work, (lock,))
            work(locks[0])
            _wait_for(locks)
        if failures:
            # Ctrl-C outranks an error, which outranks the cancellations that it caused.
            raise min(failures, key=lambda e: (isinstance(e, Cancelled), isinstance(e, Exception)))
        return results.copy()
    except BaseException:
        scope.cancel()
        _wait_for(locks)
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


def _wait_for(locks: list[Lock]) -> None:
    for lock in locks:
        with lock:
            pass
