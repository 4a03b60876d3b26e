"""Refuses a graph that gives one name to different tensors.

Which of them ONNX Runtime takes depends on how each is stored, which saves and sessions change.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from hashlib import sha256

from onnxfs._format.catalog import Entry
from onnxfs._format.records import Record
from onnxfs._format.rewrite import Chunk
from onnxfs._plans.assemble import resolve
from onnxfs._plans.files import Files
from onnxfs._plans.write import write_file
from onnxfs._vocabulary import dtypes
from onnxfs._vocabulary.errors import FormatError, quote
from onnxfs._vocabulary.limits import MIB
from onnxfs._vocabulary.steps import Plan, ready


def check_equal(
    groups: Iterable[list[Entry]], files: Files, replacements: Mapping[Record, memoryview]
) -> Plan[None]:
    """`groups` is from `Catalog.duplicates`. The values are read a block at a time."""
    for entries in groups:
        sources = yield from files.sources(
            e.record for e in entries if e.record not in replacements
        )
        versions = set()
        for _, record, site in entries:
            chunks: list[Chunk] = [replacements.get(record, record)]
            if chunks[0] is record and record.type is dtypes.STRING:
                chunks = [*record.spans]
            yield from write_file(files, list(resolve(chunks, sources)), sink := _HashingSink())
            # The values of a sparse tensor do not say where they lie.
            place = record if site.field == "values" else None
            versions.add((record.type, record.shape, place, sink.hash.digest()))
        if len(versions) > 1:
            keys = " and ".join(quote(entry.key) for entry in (entries[0], entries[-1]))
            raise FormatError(
                f"The tensors {keys} have the same name in one graph, but not the same values, so "
                "the model's result depends on how it is stored. Remove one from the result of "
                "to_onnx(), and use that."
            )


class _HashingSink:
    block_size = MIB

    def __init__(self) -> None:
        self.hash = sha256()

    def write(self, data: memoryview) -> Plan[None]:
        self.hash.update(data)
        return ready(None)

    def finish(self) -> Plan[None]:
        return ready(None)
