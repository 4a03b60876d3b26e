"""Runs a job for a blocking caller, or for one that awaits.

A job is a coroutine that waits only through `waiting.py`. Under `run`, those functions block
instead of suspending it, so one `send` takes the job to its end. Natively all I/O blocks, so
`run_async` does the same on a thread. In Pyodide it simply awaits the job.
"""

from __future__ import annotations

from collections.abc import Coroutine
from contextvars import ContextVar
from typing import Any, TypeAlias, TypeVar

from onnxfs._base import cancellation, platform
from onnxfs._base.cancellation import Scope
from onnxfs._base.locks import new_lock
from onnxfs._base.tracebacks import ReleaseFrames
from onnxfs.errors import UnsupportedError

T = TypeVar("T")
Job: TypeAlias = Coroutine[Any, Any, T]

is_awaited = ContextVar("onnxfs.is_awaited", default=False)
"""Whether the running job may suspend. Only ever true in Pyodide."""


class CannotBlock(BaseException):
    """A wait needs the event loop. Not an `Exception`, so that no job catches it by mistake."""


def run(job: Job[T], async_name: str) -> T:
    """Block until `job` is done. Where that cannot be, the error points to `async_name`."""
    previous = is_awaited.set(False)
    try:
        return _finish(job)
    except CannotBlock:
        raise UnsupportedError(
            "This call has to wait, and here Python cannot block (no JSPI). "
            f"Use `await` with {async_name}(...) instead."
        ) from None
    finally:
        is_awaited.reset(previous)


async def run_async(job: Job[T]) -> T:
    """Await `job`. By the time a cancellation comes out, nothing of it is still running."""
    with ReleaseFrames():
        if not platform.IN_EMSCRIPTEN:
            return await _on_a_thread(job)
        previous = is_awaited.set(True)
        try:
            return await job
        finally:
            is_awaited.reset(previous)


def run_in(scope: Scope, job: Job[T]) -> T:
    """Block until `job` is done, or until another thread cancels `scope`."""
    previous = cancellation.current.set(scope)
    try:
        return _finish(job)
    finally:
        cancellation.current.reset(previous)


def _finish(job: Job[T]) -> T:
    with ReleaseFrames():
        try:
            job.send(None)
        except StopIteration as finished:
            return finished.value  # type: ignore[no-any-return]
    job.close()
    raise AssertionError("A job awaited something without going through waiting.py.")


async def _on_a_thread(job: Job[T]) -> T:
    import asyncio

    scope = Scope()
    unstarted = new_lock()

    def start() -> Any:
        return run_in(scope, job) if unstarted.acquire(blocking=False) else None

    work: asyncio.Future[T] = asyncio.ensure_future(asyncio.to_thread(start))
    try:
        return await asyncio.shield(work)
    except asyncio.CancelledError:
        scope.cancel()
        if unstarted.acquire(blocking=False):
            work.cancel()  # It is still queued, perhaps behind calls that will take long.
            job.close()
        await asyncio.gather(work, return_exceptions=True)
        raise
