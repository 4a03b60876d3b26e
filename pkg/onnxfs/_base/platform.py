"""The one place that asks which runtime this is.

It only detects. Each feature builds its own parts from the answers.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Awaitable
from typing import Any, NamedTuple, TypeVar

from onnxfs.errors import UnsupportedError

T = TypeVar("T")

IN_EMSCRIPTEN = sys.platform == "emscripten"

HAS_JAVASCRIPT = "_pyodide_core" in sys.modules
"""False in other builds for Emscripten, such as xeus-python, whose `pyodide` is an imitation."""

THREADS = 1 if IN_EMSCRIPTEN else min(os.cpu_count() or 1, 8)
"""How many threads are worth giving to one local read."""

CONNECTIONS = 6 if IN_EMSCRIPTEN else 12
"""Requests to have under way at once. A browser gives one HTTP/1.1 host no more than six."""

CAN_MAP = not IN_EMSCRIPTEN
"""Emscripten's mmap copies the whole range into the heap."""


class Environment(NamedTuple):
    """What this runtime can do."""

    runtime: str
    """`native`; for Pyodide `node`, `worker` or `page`; `emscripten` for other such builds."""
    file_system: bool
    """Whether names are paths. Without one they are mounted files, or URLs relative to the page."""
    can_block: bool
    """Whether a blocking call made here and now can wait for a URL or a Blob."""
    can_map: bool
    """Whether `copy=False` and `map_file` map, instead of reading."""
    threads: bool


def environment() -> Environment:
    """What this runtime can do at this moment. It only looks, so it is safe to call anywhere."""
    if not IN_EMSCRIPTEN:
        return Environment("native", file_system=True, can_block=True, can_map=True, threads=True)
    runtime = _host().runtime() if HAS_JAVASCRIPT else "emscripten"
    can_block = can_suspend() or runtime == "worker"
    return Environment(runtime, has_file_system(), can_block, can_map=False, threads=False)


def require_javascript(purpose: str) -> None:
    """In Emscripten, call this before importing a module that reaches JavaScript."""
    if not HAS_JAVASCRIPT:
        raise UnsupportedError(
            f"{purpose} needs Pyodide, and this is another Python for Emscripten, such as "
            "xeus-python. Give a local path or bytes, or switch to a Pyodide kernel."
        )


def has_file_system() -> bool:
    return not HAS_JAVASCRIPT or bool(_host().has_file_system())


def can_suspend() -> bool:
    """Whether `suspend` works on this stack. With JSPI, that depends on how Python was entered."""
    return HAS_JAVASCRIPT and _host().can_run_sync()


def suspend(awaitable: Awaitable[T]) -> T:
    """Let the event loop run until `awaitable` is done."""
    result: T = _host().run_sync(awaitable)
    return result


def is_foreign(value: object) -> bool:
    """Whether `value` is a JavaScript object."""
    return HAS_JAVASCRIPT and isinstance(value, _host().JsProxy)


def page_url() -> str | None:
    """What relative URLs resolve against."""
    return _host().page_url() if HAS_JAVASCRIPT else None


def module_mounts() -> Any:
    """The Emscripten module's `MountedFiles` map, if there is one."""
    return _host().module_mounts() if HAS_JAVASCRIPT else None


def _host() -> Any:
    from onnxfs._base import host

    return host
