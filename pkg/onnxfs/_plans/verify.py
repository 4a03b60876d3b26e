"""Looks for everything that would stop a model's tensors from being read."""

from __future__ import annotations

from base64 import b64encode

from onnxfs._format import signature
from onnxfs._format.catalog import Catalog
from onnxfs._format.outline import Outline
from onnxfs._format.records import Record
from onnxfs._format.schema import GraphTag
from onnxfs._plans.files import Files
from onnxfs._plans.fingerprint import sha1_of
from onnxfs._plans.read import read_arrays, read_raw
from onnxfs._plans.scan import refusal
from onnxfs._storage.source import Source
from onnxfs._vocabulary import dtypes
from onnxfs._vocabulary.errors import Error, FormatError, quote
from onnxfs._vocabulary.steps import Plan


def verify(catalog: Catalog, files: Files) -> Plan[list[Error]]:
    """At most one problem for each tensor."""
    try:
        records = [entry.record for entry in catalog.entries]
        _decode_signature(catalog.outline)
    except Error as error:
        return [refusal(files.model, error)]
    problems: list[Error] = []
    checker = _Checker(files)
    with files.model.meter.task():
        for record in records:
            try:
                yield from checker.check(record)
            except Error as error:
                problems.append(error.with_traceback(None))
        for source in checker.sources:
            try:
                yield from source.confirm()
            except Error as error:
                problems.append(error.with_traceback(None))
    return problems


def _decode_signature(outline: Outline) -> None:
    signature.values(outline, GraphTag.INPUT)
    signature.values(outline, GraphTag.OUTPUT)
    signature.opsets(outline)
    signature.metadata(outline)


class _Checker:
    """Reaches for each file, and hashes it, at most once."""

    def __init__(self, files: Files) -> None:
        self.sources = {files.model: None}
        self._files = files
        self._unreachable: dict[str | None, Error] = {}
        self._digests: dict[Source, bytes] = {}

    def check(self, record: Record) -> Plan[None]:
        files = self._files
        files.group([record])
        if record.location is None:
            if record.type is dtypes.STRING:
                yield from read_arrays(files, [record], copy=True)
            elif record.encoded and record.type.bits:
                yield from read_raw(files, record)
            return
        yield from self._reach(record)
        source = yield from files.source([record, *record.blobs()])
        source.settle()
        self.sources[source] = None
        if record.checksum:
            if source not in self._digests:
                self._digests[source] = yield from sha1_of(source)
            digest = self._digests[source]
            # The specification does not say how the digest is spelled.
            if digest.hex() != record.checksum.lower() and (
                b64encode(digest).decode() != record.checksum
            ):
                raise record.blame(
                    FormatError(
                        f"its checksum is {quote(record.checksum)}, but the file's SHA-1 is "
                        f"{digest.hex()}. Download the file again."
                    )
                )

    def _reach(self, record: Record) -> Plan[None]:
        if record.location not in self._unreachable:
            try:
                (yield from self._files.reach(record.location or "")).settle()
                return
            except Error as error:
                self._unreachable[record.location] = error
        raise record.blame(self._unreachable[record.location])
