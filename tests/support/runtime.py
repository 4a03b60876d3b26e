"""Drive blocking and async code alike from ordinary tests, natively and in Pyodide."""

import asyncio
import inspect
import sys

IN_PYODIDE = sys.platform == "emscripten"

if IN_PYODIDE:
    from pyodide.ffi import run_sync


def run_async(coroutine):
    """Run a coroutine to completion. Natively, each call has an event loop of its own."""
    return run_sync(coroutine) if IN_PYODIDE else asyncio.run(coroutine)


async def until(condition):
    """Wait for what gives no signal. The limit only turns a hang into a failure."""
    async with asyncio.timeout(60):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.005)


def call_blocking(function, /, *args, **kwargs):
    return function(*args, **kwargs)


def call_async(function, /, *args, **kwargs):
    """Call the `_async` twin of a bound method or of a module's function."""
    owner = function.__self__ if inspect.ismethod(function) else inspect.getmodule(function)
    return run_async(getattr(owner, f"{function.__name__}_async")(*args, **kwargs))
