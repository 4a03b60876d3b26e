"""Pins remote data files, and checks that they were published along with their model."""

from __future__ import annotations

from functools import partial
from math import inf
from typing import Any

from onnxfs._storage.platform import CONNECTIONS
from onnxfs._storage.remote import RemoteSource
from onnxfs._storage.source import Source
from onnxfs._vocabulary.errors import LimitError, SourceChangedError, quote
from onnxfs._vocabulary.limits import KIB, MIB
from onnxfs._vocabulary.locks import new_lock
from onnxfs._vocabulary.ranges import Span
from onnxfs._vocabulary.steps import Plan, acquire, together

_UNEXPLAINED_DOWNLOAD = 256 * MIB

_SPARE_CHECKS = 256
"""Checking every earlier file for each new one would take a quadratic number of requests."""


class Voucher:
    """A remote file is pinned when it is first used, which may be long after the model was."""

    def __init__(self, model: Source) -> None:
        self._model = model
        self._unvouched: dict[RemoteSource, None] = {}
        """In the order in which they were first asked for."""
        self._vouched: list[RemoteSource] = []
        self._spare_checks = _SPARE_CHECKS
        self._lock = new_lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Voucher, (self._model,)  # Files are pinned and vouched for before they are pickled.

    def pin(self, source: Source, needed: int, first: Span) -> Plan[None]:
        """Pin a data file that should hold `needed` bytes, by asking for the range `first`."""
        if isinstance(source, RemoteSource) and not source.pinned:
            # Noted first, since another task may read the file the moment that it is pinned.
            self._unvouched[source] = None
            source.origin.guard = partial(_guard_download, needed)
            yield from source.expect(*first)
            if (
                source.size < KIB
            ):  # It will be looked at before it is read, in case it is a pointer.
                yield from source.hold([(0, source.size)])

    def vouch(self) -> Plan[None]:
        """Check that the model was not published anew before its data files were pinned.

        New weights can come with a model file that is the same to the byte, so the data files
        that were pinned first, and the one that was vouched for last, are witnesses too.
        """
        if not self._unvouched:
            return
        yield from acquire(self._lock)
        try:
            if newcomers := [source for source in list(self._unvouched) if source.pinned]:
                yield from together(self._confirmations(newcomers), CONNECTIONS)
                for source in newcomers:
                    yield from self._refuse_if_newer(source)
                for source in newcomers:
                    del self._unvouched[source]
                self._vouched += newcomers
        finally:
            self._lock.release()

    def _refuse_if_newer(self, data: RemoteSource) -> Plan[None]:
        """Data is often uploaded ahead of its model file, which then still looks unchanged."""
        model = self._model
        if isinstance(model, RemoteSource) and (yield from data.origin.is_newer_than(model.origin)):
            raise SourceChangedError(
                f"{quote(data.label)} was published after the model was opened, by its date or "
                "commit. Open the model again. If the file is dated in the future, correct that."
            )

    def _confirmations(self, newcomers: list[RemoteSource]) -> list[Plan[None]]:
        # Of requests that were under way together, any may have been answered first.
        earliest = newcomers[:CONNECTIONS] if len(newcomers) > 1 else []
        witnesses = [*self._earlier_witnesses(newcomers), *earliest]
        plans = [_confirm(witness, [newcomers]) for witness in witnesses]
        if isinstance(self._model, RemoteSource):
            plans.append(_confirm(self._model, [[source] for source in newcomers]))
        return plans

    def _earlier_witnesses(self, newcomers: list[RemoteSource]) -> list[RemoteSource]:
        """The file that was vouched for last, or all of them if a newcomer may be more recent."""
        spare = len(self._vouched) - 1
        if 0 < spare <= self._spare_checks:
            known = [s for s in (self._model, *self._vouched) if isinstance(s, RemoteSource)]
            latest = max(source.origin.modified or 0 for source in known)
            if any((source.origin.modified or inf) > latest for source in newcomers):
                self._spare_checks -= spare
                return self._vouched
        return self._vouched[-1:]

    def confirm_model(self) -> Plan[None]:
        """Raise if the model was published anew, which would explain a missing data file."""
        if isinstance(self._model, RemoteSource):
            yield from self._model.confirm()


def _confirm(witness: RemoteSource, groups: list[list[RemoteSource]]) -> Plan[None]:
    if not all(map(witness.has_vouched_for, groups)):
        yield from witness.confirm()
        for group in groups:
            yield from witness.vouch_for(group)


def _guard_download(needed: int, so_far: Source, has_length: bool) -> Plan[None]:
    yield from ()
    if not has_length and so_far.size > 2 * needed + _UNEXPLAINED_DOWNLOAD:
        raise LimitError(f"{quote(so_far.label)} goes on far past the {needed:,} bytes it needs.")
