"""Pins remote data files, and checks that they were published along with their model."""

from __future__ import annotations

from functools import partial
from threading import Lock
from typing import Any

from onnxfs._storage.platform import CONNECTIONS
from onnxfs._storage.remote import RemoteSource
from onnxfs._storage.source import Source
from onnxfs._vocabulary.errors import LimitError, quote
from onnxfs._vocabulary.limits import KIB, MIB
from onnxfs._vocabulary.ranges import Span
from onnxfs._vocabulary.steps import Plan, acquire, together

_UNEXPLAINED_DOWNLOAD = 256 * MIB


class Voucher:
    """A remote file is pinned when it is first used, which may be long after the model was."""

    def __init__(self, model: Source) -> None:
        self._model = model
        self._unvouched: dict[RemoteSource, None] = {}
        """In the order in which they were first asked for."""
        self._last_vouched: list[RemoteSource] = []
        self._lock = Lock()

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
                    del self._unvouched[source]
                self._last_vouched = newcomers[-1:]
        finally:
            self._lock.release()

    def _confirmations(self, newcomers: list[RemoteSource]) -> list[Plan[None]]:
        # Of requests that were under way together, any may have been answered first.
        earliest = newcomers[:CONNECTIONS] if len(newcomers) > 1 else []
        plans = [_confirm(witness, [newcomers]) for witness in (*self._last_vouched, *earliest)]
        if isinstance(self._model, RemoteSource):
            plans.append(_confirm(self._model, [[source] for source in newcomers]))
        return plans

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
