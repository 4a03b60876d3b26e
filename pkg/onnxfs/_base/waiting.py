"""The ways in which a job may wait. Each works under `await` and under a blocking call."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from onnxfs._base import cancellation, platform
from onnxfs._base.driver import CannotBlock, Job, T, is_awaited
from onnxfs._base.locks import new_lock
from onnxfs._base.tracebacks import ReleaseFrames

_POLL_SECONDS = 0.004
"""Pyodide does not wait at all for 2 ms or less, and polling would then spin."""
_polling_tasks: set[object] = set()


async def wait_for(start: Callable[[], Awaitable[T]], blocking: Callable[[], T] | None = None) -> T:
    """Wait for the event loop. `blocking` does the same work where the loop cannot run."""
    if is_awaited.get():
        return await start()
    if platform.can_suspend():
        return platform.suspend(_as_awaited(start))
    if blocking is None:
        raise CannotBlock
    return blocking()


async def sleep(seconds: float) -> None:
    await wait_for(partial(_sleep_on_loop, seconds), partial(cancellation.pause, seconds))


async def let_others_run() -> None:
    """Pause between two looks at something that another thread or task will change."""
    pause = None if platform.IN_EMSCRIPTEN else partial(cancellation.pause, _POLL_SECONDS)
    await wait_for(_poll_on_loop, pause)


async def together(jobs: Sequence[Job[T]], width: int) -> list[T]:
    """The results of `jobs`, in order, run at most `width` at a time. A failure stops the rest."""
    try:
        if min(width, len(jobs)) > 1:
            if not platform.IN_EMSCRIPTEN:
                from onnxfs._base.threads import on_threads

                return on_threads(jobs, width)
            if is_awaited.get() or platform.can_suspend():
                return await wait_for(partial(_as_tasks, jobs, width))
        return [await job for job in jobs]
    except BaseException:
        for job in jobs:
            if not getattr(job, "cr_running", False):
                job.close()  # Python warns of a coroutine that is dropped before it starts.
        raise


class JobLock:
    """A lock that may be held across waits. Waiting for it does not stop an event loop."""

    def __init__(self) -> None:
        self._lock = new_lock()

    async def __aenter__(self) -> None:
        while not self._lock.acquire(blocking=False):
            await let_others_run()

    async def __aexit__(self, *_: object) -> None:
        self._lock.release()


async def _as_awaited(start: Callable[[], Awaitable[T]]) -> T:
    """Runs as a task of its own, whose context is a copy of the blocked caller's."""
    is_awaited.set(True)
    with ReleaseFrames():
        return await start()


async def _sleep_on_loop(seconds: float) -> None:
    import asyncio

    await asyncio.sleep(seconds)


async def _poll_on_loop() -> None:
    """The more tasks wait, the longer each does, or they would starve the one they wait for."""
    import asyncio

    _polling_tasks.add(task := asyncio.current_task())
    try:
        await asyncio.sleep(_POLL_SECONDS * max(len(_polling_tasks) / 2, 1))
    finally:
        _polling_tasks.discard(task)


async def _as_tasks(jobs: Sequence[Job[T]], width: int) -> list[T]:
    import asyncio

    results: list[Any] = [None] * len(jobs)
    queue = enumerate(jobs)

    async def work() -> None:
        with ReleaseFrames():  # A task keeps its exception, in a cycle.
            for index, job in queue:
                results[index] = await job

    workers = [asyncio.ensure_future(work()) for _ in jobs[:width]]
    try:
        await asyncio.gather(*workers)
    except BaseException:
        for worker in workers:
            worker.cancel()
        await asyncio.gather(*workers, return_exceptions=True)
        results.clear()  # The workers' own tracebacks still refer to it.
        raise
    return results
