"""Pins remote data files, and checks that they were published along with their model."""

from __future__ import annotations

from functools import partial

from onnxfs._storage.platform import CONNECTIONS
from onnxfs._storage.remote import RemoteSource
from onnxfs._storage.source import Source
from onnxfs._vocabulary.errors import LimitError, quote
from onnxfs._vocabulary.limits import MIB
from onnxfs._vocabulary.ranges import Span
from onnxfs._vocabulary.steps import Plan, together

_UNEXPLAINED_DOWNLOAD = 256 * MIB


class Voucher:
    """A remote file is pinned when it is first used, which may be long after the model was."""

    def __init__(self, model: Source) -> None:
        self._model = model
        self._unvouched: list[RemoteSource] = []
        self._last_vouched: RemoteSource | None = None

    def pin(self, source: Source, needed: int, first: Span) -> Plan[None]:
        """Pin a data file that should hold `needed` bytes, by asking for the range `first`."""
        if isinstance(source, RemoteSource) and not source.pinned:
            source.origin.guard = partial(_guard_download, needed)
            try:
                yield from source.expect(*first)
            finally:
                if source.pinned and source not in self._unvouched:
                    self._unvouched.append(source)

    def vouch(self) -> Plan[None]:
        """Check that the model was not published anew before its data files were pinned.

        New weights can come with a model file that is the same to the byte, so the data file
        that was vouched for last is a witness too.
        """
        newcomers = list(self._unvouched)
        if not newcomers:
            return
        witnesses = [w for w in (self._model, self._last_vouched) if isinstance(w, RemoteSource)]
        if len(newcomers) > 1:
            witnesses.append(newcomers[0])
        yield from together([_confirm(w, newcomers) for w in witnesses], CONNECTIONS)
        self._unvouched = [source for source in self._unvouched if source not in newcomers]
        self._last_vouched = newcomers[-1]

    def confirm_model(self) -> Plan[None]:
        """Raise if the model was published anew, which would explain a missing data file."""
        if isinstance(self._model, RemoteSource):
            yield from self._model.confirm()


def _confirm(witness: RemoteSource, newcomers: list[RemoteSource]) -> Plan[None]:
    others = [source for source in newcomers if source is not witness]
    if not all(map(witness.has_vouched_for, others)):
        yield from witness.confirm()
        for other in others:
            yield from witness.vouch_for(other)


def _guard_download(needed: int, so_far: Source, has_length: bool) -> Plan[None]:
    yield from ()
    if not has_length and so_far.size > 2 * needed + _UNEXPLAINED_DOWNLOAD:
        raise LimitError(f"{quote(so_far.label)} goes on far past the {needed:,} bytes it needs.")
