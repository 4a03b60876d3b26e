"""Finding out soon whether a host is down, for a caller that has a copy at hand."""

from __future__ import annotations

from collections.abc import Callable
from threading import Event

from onnxfs._base import platform
from onnxfs._base.cancellation import Scope, checkpoint, on_cancel
from onnxfs._base.driver import Job, run_in
from onnxfs._base.waiting import wait_for
from onnxfs._io.remote.http.transport import NoReplyError, Reply

HEADER_TIMEOUT = 3.0
"""Seconds to wait for a reply's headers."""


async def promptly(send: Callable[[], Job[Reply]]) -> Reply:
    """The reply, or a stall after `HEADER_TIMEOUT`."""
    if not platform.IN_EMSCRIPTEN:
        return _on_a_thread(send)
    import asyncio

    try:
        # Nothing can interrupt a blocking XHR, which keeps its usual timeout.
        return await wait_for(
            lambda: asyncio.wait_for(send(), HEADER_TIMEOUT), lambda: run_in(Scope(), send())
        )
    except TimeoutError:
        raise NoReplyError.stall() from None


async def answers_unreadably(url: str) -> bool:
    """In a browser: whether the host is up, since a refusal without CORS looks like an outage."""
    from onnxfs._io.browser.reachability import is_reachable

    return await is_reachable(url, HEADER_TIMEOUT)


def _on_a_thread(send: Callable[[], Job[Reply]]) -> Reply:
    """Nothing interrupts the look-up of a name, so the thread may be left to end by itself."""
    from _thread import start_new_thread

    scope, ended = Scope(), Event()
    outcome: list[Reply | BaseException] = []

    def work() -> None:
        try:
            outcome.append(run_in(scope, send()))
        except BaseException as failure:
            outcome.append(failure)
        ended.set()

    try:
        with on_cancel(ended.set):
            start_new_thread(work, ())
            ended.wait(HEADER_TIMEOUT)
        checkpoint()
        if not outcome:
            raise NoReplyError.stall()
    except BaseException:
        scope.cancel()
        raise
    if isinstance(result := outcome.pop(), BaseException):
        raise result
    return result
