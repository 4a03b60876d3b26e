"""Notices a request that has gone silent."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import js
from pyodide.ffi import create_proxy

_TICKS = 4

_ticks: dict[int, Callable[[], None]] = {}
_js_tick = create_proxy(lambda key: _ticks[key]())
"""One for all timers, since making a proxy takes as long as receiving 100 kB does."""


@contextmanager
def watching(
    progress: Callable[[], int], seconds: float, on_silence: Callable[[], None]
) -> Iterator[None]:
    """Call `on_silence` if `progress` stays the same for `seconds`. Zero means never.

    It counts ticks and not time, so that a busy thread is not taken for a silent host.
    """
    if not seconds:
        yield
        return
    seen, silent_ticks = progress(), 0

    def tick() -> None:
        nonlocal seen, silent_ticks
        silent_ticks = silent_ticks + 1 if seen == progress() else 0
        seen = progress()
        if silent_ticks == _TICKS:
            on_silence()

    # A timer of the event loop's cannot be cleared, and would keep Node from exiting.
    _ticks[id(tick)] = tick
    js_timer = js.setInterval(_js_tick, seconds * 1000 / _TICKS, id(tick))
    try:
        yield
    finally:
        js.clearInterval(js_timer)
        del _ticks[id(tick)]
