"""Tracebacks that say where a call failed, and hold none of its memory.

A traceback keeps every frame's variables alive, and notebooks keep the last exception.
`traceback.clear_frames` is not enough: a cleared frame still holds its closure and its caller.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from types import FrameType, FunctionType, TracebackType


class ReleaseFrames:
    """An exception that leaves this block, and each of its causes, has only empty frames."""

    def __enter__(self) -> None:
        self._callers_own = sys.exception()

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        pending, seen = [error], {id(self._callers_own)}
        while pending:
            if (link := pending.pop()) is not None and id(link) not in seen:
                seen.add(id(link))
                link.__traceback__ = _emptied(link.__traceback__)
                pending += link.__cause__, link.__context__


def _emptied(traceback: TracebackType | None) -> TracebackType | None:
    entries = []
    while traceback:
        entries.append(traceback)
        traceback = traceback.tb_next
    for entry in reversed(entries):
        line = max(entry.tb_lineno or 0, 0)
        # The offset must be that of a real instruction. IPython would search forever from -1.
        traceback = TracebackType(traceback, _empty_frame(entry.tb_frame, line), 0, line)
    return traceback


def _empty_frame(like: FrameType, line: int) -> FrameType:
    """The frame of a generator that was never started has neither variables nor a caller."""
    code = _nothing.__code__.replace(
        co_filename=like.f_code.co_filename,
        co_name=like.f_code.co_name,
        co_qualname=like.f_code.co_qualname,
        co_firstlineno=line,
    )
    frame: FrameType = FunctionType(code, like.f_globals)().gi_frame
    return frame


def _nothing() -> Iterator[None]:
    yield
