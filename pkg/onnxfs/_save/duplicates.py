"""Refuses a graph that gives one name to different tensors.

Which of them ONNX Runtime takes depends on how each is stored, which saves and sessions change.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from hashlib import sha256

from onnxfs._base import dtypes
from onnxfs._base.limits import MIB
from onnxfs._base.messages import quote
from onnxfs._format.catalog import Entry
from onnxfs._format.chunks import Chunk, Extract, values_of
from onnxfs._format.records import Record
from onnxfs._read.files import Files
from onnxfs._read.reader import Sources, confirmed_sources
from onnxfs._save.write import write_file
from onnxfs.errors import FormatError


async def check_equal(
    groups: Iterable[list[Entry]], files: Files, replacements: Mapping[Record, memoryview]
) -> None:
    """`groups` is from `Catalog.duplicates`. The values are read a block at a time."""
    for entries in groups:
        sources = await confirmed_sources(
            files, (e.record for e in entries if e.record not in replacements)
        )
        versions = set()
        for _, record, site in entries:
            chunks: list[Chunk] = [replacements.get(record, values_of(record))]
            if record not in replacements and record.type is dtypes.STRING:
                chunks = list(map(Extract.of_model, record.spans))
            # The values of a sparse tensor do not say where they lie.
            place = record if site.field == "values" else None
            versions.add((record.type, record.shape, place, await digest(sources, chunks)))
        if len(versions) > 1:
            keys = " and ".join(quote(entry.key) for entry in (entries[0], entries[-1]))
            raise FormatError(
                f"The tensors {keys} have the same name in one graph, but not the same values, so "
                "the model's result depends on how it is stored. Remove one from the result of "
                "to_onnx(), and use that."
            )


async def digest(sources: Sources, chunks: list[Chunk]) -> bytes:
    """The SHA-256 of chunks end to end."""
    await write_file(sources, chunks, sink := _HashingSink())
    return sink.hash.digest()


class _HashingSink:
    block_size = MIB

    def __init__(self) -> None:
        self.hash = sha256()

    async def write(self, data: memoryview) -> None:
        self.hash.update(data)

    async def finish(self) -> None:
        pass
