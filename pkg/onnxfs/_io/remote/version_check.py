"""Pins remote data files, and checks that they were published along with their model."""

from __future__ import annotations

from functools import partial
from math import inf
from typing import Any

from onnxfs._base.driver import Job
from onnxfs._base.limits import KIB, MIB
from onnxfs._base.messages import quote
from onnxfs._base.platform import CONNECTIONS
from onnxfs._base.ranges import Span
from onnxfs._base.waiting import JobLock, together
from onnxfs._io.remote.source import RemoteSource
from onnxfs._io.source import Source
from onnxfs.errors import LimitError, SourceChangedError

_UNEXPLAINED_DOWNLOAD = 256 * MIB

_SPARE_CHECKS = 256
"""Checking every earlier file for each new one would take a quadratic number of requests."""


class VersionCheck:
    """A remote file is pinned when it is first used, which may be long after the model was.

    If a file that was pinned earlier is still unchanged afterwards, the two were published
    together. The model file is one such earlier file. New weights can come with a model file that
    is the same to the byte, so earlier data files are asked about too.
    """

    def __init__(self, model: RemoteSource | None) -> None:
        self._model = model
        self._unchecked: dict[RemoteSource, None] = {}
        """In the order in which they were first asked for."""
        self._checked: list[RemoteSource] = []
        self._spare_checks = _SPARE_CHECKS
        self._lock = JobLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return VersionCheck, (self._model,)  # Files are checked before they are pickled.

    async def pin(self, source: RemoteSource, needed: int, first: Span) -> None:
        """Pin a data file that should hold `needed` bytes, by opening a stream over `first`."""
        # Noted first, since another task may read the file the moment that it is pinned.
        self._unchecked[source] = None
        source.origin.guard = partial(_guard_download, needed)
        await source.open_stream(*first)
        if source.size < KIB:  # It is read twice: first to see if it is a Git LFS pointer.
            await source.hold([(0, source.size)])

    async def check(self) -> None:
        """Raise if the model was published anew before the latest files were pinned."""
        if not self._unchecked:
            return
        async with self._lock:
            new = [source for source in list(self._unchecked) if source.pinned]
            if new:
                await self._check(new)
            for source in new:
                del self._unchecked[source]
            self._checked += new

    async def _check(self, new: list[RemoteSource]) -> None:
        model, data = self._model, [*self._checked, *new]
        visit = model.visit if model else None
        for source in new:
            await source.pin()  # Another task may still be looking it up in the cache.
        files = [model, *data] if model and visit else []
        if offline := [source for source in files if source.is_offline]:
            if visit and visit.were_seen_together([source.host for source in files]):
                return
            await together([source.origin.connect() for source in offline], CONNECTIONS)
        await together(self._confirmations(new), CONNECTIONS)
        for source in new:
            await self._refuse_if_newer(source)
        if visit:
            await visit.record([source.host for source in data])

    async def _refuse_if_newer(self, data: RemoteSource) -> None:
        """Data is often uploaded ahead of its model file, which then still looks unchanged."""
        if self._model and await data.origin.is_newer_than(self._model.origin):
            raise SourceChangedError(
                f"{quote(data.label)} was published after the model was opened, by its date or "
                "commit. Open the model again. If the file is dated in the future, correct that."
            )

    def _confirmations(self, new: list[RemoteSource]) -> list[Job[None]]:
        # Of requests that were under way together, any may have been answered first.
        earliest = new[:CONNECTIONS] if len(new) > 1 else []
        jobs = [_confirm(earlier, [new]) for earlier in (*self._worth_rechecking(new), *earliest)]
        if self._model:
            jobs.append(_confirm(self._model, [[source] for source in new]))
        return jobs

    def _worth_rechecking(self, new: list[RemoteSource]) -> list[RemoteSource]:
        """The file that was checked last, or all of them if a new one may be more recent."""
        spare = len(self._checked) - 1
        if 0 < spare <= self._spare_checks:
            known = filter(None, (self._model, *self._checked))
            latest = max(source.origin.modified or 0 for source in known)
            if any((source.origin.modified or inf) > latest for source in new):
                self._spare_checks -= spare
                return self._checked
        return self._checked[-1:]


async def _confirm(earlier: RemoteSource, groups: list[list[RemoteSource]]) -> None:
    if not all(map(earlier.was_seen_with, groups)):
        await earlier.confirm()
        for group in groups:
            await earlier.note_seen_with(group)


async def _guard_download(needed: int, so_far: Source, has_length: bool) -> None:
    if not has_length and so_far.size > 2 * needed + _UNEXPLAINED_DOWNLOAD:
        raise LimitError(f"{quote(so_far.label)} goes on far past the {needed:,} bytes it needs.")
