"""Tables, messages, progress and exit codes. Whatever is printed here is escaped first."""

from __future__ import annotations

import io
import signal
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from math import isfinite
from typing import Any, NamedTuple

from onnxfs import ContainmentError, Error, FeedError, Progress
from onnxfs._base.messages import printable

_WIDEST_PADDING = 60
_BAR_DELAY_SECONDS = 0.2


class UsageError(ValueError):
    """The command asks for something that makes no sense."""


class Exit(IntEnum):
    OK = 0
    BAD_MODEL = 1
    DIFFERENT = 1
    USAGE = 2
    UNREACHABLE = 3
    INTERRUPTED = 130
    CLOSED_PIPE = 141
    TERMINATED = 143

    @classmethod
    def of(cls, error: Exception) -> Exit:
        """A wrong name or argument is a plain `KeyError` or `ValueError`, in the library too."""
        if isinstance(error, OSError) and not isinstance(error, ContainmentError):
            return cls.UNREACHABLE
        is_the_models = isinstance(error, Error) and not isinstance(error, FeedError)
        return cls.BAD_MODEL if is_the_models else cls.USAGE


class Report(NamedTuple):
    """A command's result, both as JSON data and as lines of text. Only one of them is printed."""

    data: Any
    lines: Iterable[str]
    exit: Exit = Exit.OK


class Bar:
    """One progress bar on standard error, which shows only if work takes a while."""

    def __init__(self, *, visible: bool) -> None:
        self._visible = visible
        self._bar: Any = None
        self._job_size: int | None = None
        self._earlier_calls = 0

    def begin(self, size: int) -> None:
        """Count all the calls that follow as one job of `size` bytes."""
        self._job_size = size

    def __call__(self, progress: Progress) -> None:
        if not self._visible:
            return
        if self._bar is None:
            from tqdm import tqdm

            self._bar = tqdm(
                unit="B", unit_scale=True, leave=False, miniters=1, delay=_BAR_DELAY_SECONDS
            )
        done = self._earlier_calls + progress.done
        self._bar.total = max(self._job_size, done) if self._job_size else progress.total
        self._bar.update(done - self._bar.n)
        if progress.finished and self._job_size:
            self._earlier_calls = done
        elif progress.finished:
            self.close()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


def complain(message: str) -> None:
    print(f"onnxfs: {printable(message)}", file=sys.stderr)


def for_json(value: Any) -> Any:
    """A number or string. JSON has no complex number, NaN or infinity, so those become text."""
    is_foreign = isinstance(value, complex) or (isinstance(value, float) and not isfinite(value))
    return str(value) if is_foreign else value


def table(rows: Sequence[Sequence[str]], *, right: Collection[int] = ()) -> Iterator[str]:
    """Lines with aligned columns. The columns in `right` are aligned to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), _WIDEST_PADDING) for column in zip(*cells, strict=True)]
    formats = [f"{'>' if at in right else '<'}{width}" for at, width in enumerate(widths)]
    for row in cells:
        yield "  ".join(map(format, row, formats)).rstrip()


@contextmanager
def process_settings() -> Iterator[None]:
    """Let `kill` unwind, so that partial files go, and let any name print in any locale."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    previous = signal.signal(signal.SIGTERM, lambda *_: sys.exit(Exit.TERMINATED))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
