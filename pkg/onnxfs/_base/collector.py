"""Keeps Python's cycle collector out of work that makes many objects and no garbage."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

_pauses: set[object] = set()
"""The blocks that found the collector on, and owe turning it on again."""


@contextmanager
def collector_paused() -> Iterator[None]:
    """It would walk the growing heap again and again: a third of the time for a large graph.

    The collector serves the whole process, so the block must not wait, or call the user's code.
    """
    pause = object()
    try:
        if gc.isenabled():
            _pauses.add(pause)
            gc.disable()
        yield
    finally:
        if pause in _pauses:
            gc.enable()
            _pauses.discard(pause)


def _resume_in_child() -> None:
    """The thread that paused the collector does not live on in a forked child."""
    if _pauses:
        gc.enable()
        _pauses.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_resume_in_child)
