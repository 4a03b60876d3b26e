"""Counts what a model reads, and reports progress."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from onnxfs._base.locks import new_reentrant_lock

_is_counted = ContextVar("onnxfs.is_counted", default=False)


class Stats(NamedTuple):
    """What a model has cost so far."""

    requests: int
    """HTTP requests, redirects and retries included, or reads of a local file or Blob."""
    bytes: int
    """Bytes that they brought. What came from the cache is not counted."""


class Progress(NamedTuple):
    """Sent when bytes arrive, and once more when a call has all that it needs."""

    done: int
    total: int | None
    """Bytes that the running calls need. None while opening, when that is not yet known."""
    file: str
    """The path or URL, without its query, that the bytes came from. Empty in the last report."""
    file_size: int
    offset: int
    length: int
    stats: Stats
    phase: str = "reading"
    """`reading`, then for a session `starting` the runtime and `loading` into it, and `done`."""

    @property
    def finished(self) -> bool:
        """Whether this is the last report of the running calls."""
        return not self.file


class Meter:
    """Shared by a model's sources. Reports never overlap, but may come from any thread."""

    def __init__(self, report: Callable[[Progress], object] | None = None) -> None:
        self._report = report
        self._lock = new_reentrant_lock()
        self._requests = self._bytes = 0
        self._tasks = self._done = self._total = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Meter, ()

    @property
    def stats(self) -> Stats:
        return Stats(self._requests, self._bytes)

    def count(self, requests: int, size: int) -> None:
        with self._lock:
            self._requests += requests
            self._bytes += size

    def arrived(self, file: str, file_size: int, offset: int, length: int) -> None:
        if self._report and length:
            with self._lock:
                self._done += length
                done = min(self._done, self._total or self._done)
                self._report(
                    Progress(done, self._total or None, file, file_size, offset, length, self.stats)
                )

    def announce(self, phase: str, file: str) -> None:
        """Report a part of the running task that moves no bytes."""
        if self._report:
            with self._lock:
                total = self._total or self._done
                self._report(Progress(total, total, file, 0, 0, 0, self.stats, phase))

    def expect(self, size: int) -> None:
        """Add to what the running task needs."""
        with self._lock:
            self._total += size

    @contextmanager
    def task(self, size: int = 0, *, is_total_fixed: bool = False) -> Iterator[None]:
        """One call that needs `size` bytes. Calls that overlap are reported as one.

        `is_total_fixed` says that `size` already counts the tasks that will run inside this one.
        """
        with self._lock:
            self._tasks += 1
            self._total += 0 if _is_counted.get() else size
        outer = _is_counted.set(is_total_fixed or _is_counted.get())
        succeeded = False
        try:
            yield
            succeeded = True
        finally:
            _is_counted.reset(outer)
            with self._lock:
                self._tasks -= 1
                if not self._tasks:
                    self._finish(succeeded=succeeded)

    def _finish(self, *, succeeded: bool) -> None:
        total = self._total or self._done
        done = total if succeeded else min(self._done, total)
        self._done = self._total = 0
        if self._report:
            self._report(Progress(done, total, "", 0, 0, 0, self.stats, "done"))
