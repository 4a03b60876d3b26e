"""Looks for everything that would stop a model's tensors from being read."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager

from onnxfs._base import dtypes
from onnxfs._base.messages import invalid_model, quote
from onnxfs._format import signature
from onnxfs._format.catalog import Catalog
from onnxfs._format.records import Record
from onnxfs._io.source import Source
from onnxfs._read.arrays import read_arrays, read_raw
from onnxfs._read.files import Files
from onnxfs._read.fingerprint import sha1_of
from onnxfs._read.reader import Reader
from onnxfs.errors import Error, FormatError


async def verify(catalog: Catalog, files: Files) -> list[Error]:
    """At most one problem for each tensor."""
    try:
        records = [entry.record for entry in catalog.entries]
        _decode_signature(catalog)
    except Error as error:
        return [invalid_model(files.model.label, error)]
    problems: list[Error] = []
    with files.model.meter.task(), _collecting(problems):
        async with Reader(files) as reader:
            checker = _Checker(files, reader)
            for record in records:
                try:
                    await checker.check(record)
                except Error as error:
                    problems.append(error.with_traceback(None))
            for source in checker.sources:
                with _collecting(problems):
                    await source.confirm()
    return problems


@contextmanager
def _collecting(problems: list[Error]) -> Iterator[None]:
    try:
        yield
    except Error as error:
        if str(error) not in map(str, problems[-1:]):
            problems.append(error.with_traceback(None))


def _decode_signature(catalog: Catalog) -> None:
    signature.inputs(catalog)
    signature.outputs(catalog)
    signature.opsets(catalog.outline)
    signature.metadata(catalog.outline)


class _Checker:
    """Hashes each file at most once."""

    def __init__(self, files: Files, reader: Reader) -> None:
        self.sources = {files.model: None}
        self._files = files
        self._reader = reader
        self._digests: dict[Source, bytes] = {}

    async def check(self, record: Record) -> None:
        files = self._files
        files.group([record])
        if record.location is None:
            if record.type is dtypes.STRING:
                await read_arrays(files, [record])
            elif record.encoded and record.type.bits:
                await read_raw(files, record)
            return
        source = await self._reader.source([record, *record.blobs()])
        self.sources[source] = None
        if record.checksum:
            if source not in self._digests:
                self._digests[source] = await sha1_of(source)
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
