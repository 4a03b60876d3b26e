"""Writes a model again with some tensors stored differently, and every other byte as it was."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from onnxfs._format.catalog import Entry
from onnxfs._format.chunks import Chunk, Extract, size_of
from onnxfs._format.outline import Outline
from onnxfs._format.schema import TYPED_TAGS, TensorTag
from onnxfs._format.wire import RUN, Field, encode_header

_STORAGE = dict.fromkeys(
    (*TYPED_TAGS, TensorTag.RAW_DATA, TensorTag.EXTERNAL_DATA, TensorTag.DATA_LOCATION), RUN
)


class Edit(NamedTuple):
    """New storage fields for one tensor. Its name, shape, type and other fields stay."""

    entry: Entry
    storage: list[Chunk]


def inline(values: Chunk) -> list[Chunk]:
    """Storage fields that hold `values` as `raw_data`."""
    return [encode_header(TensorTag.RAW_DATA, size_of(values)), values]


def rewrite(outline: Outline, edits: Iterable[Edit]) -> list[Chunk]:
    """The edited model. Only edited tensors, and the lengths of what encloses them, change."""
    storage: dict[int, list[Chunk]] = {}
    touched: dict[int, Field] = {}
    for entry, fields in edits:
        site = entry.site
        # A tensor that is merged from several occurrences gets its storage in the last.
        storage.update({occurrence[1]: [] for occurrence in site.occurrences})
        storage[site.occurrences[-1][1]] = fields
        while site.parent and site.occurrences[0][1] not in touched:
            touched.update({occurrence[1]: occurrence for occurrence in site.occurrences})
            site = site.parent
    pending = [touched[head] for head in sorted(touched, reverse=True)]
    chunks: list[Chunk] = []

    def emit(start: int, stop: int) -> int:
        """Add a message's body to `chunks`, and return its new size."""
        size = stop - start
        while pending and pending[-1][1] < stop:
            tag, head, body, end, _ = pending.pop()
            chunks.extend(_unchanged(outline, start, head))
            slot = len(chunks)
            chunks.append(b"")
            if head in storage:
                tensor = [*_without_storage(outline, body, end), *storage[head]]
                chunks.extend(tensor)
                length = sum(map(size_of, tensor))
            else:
                length = emit(body, end)
            chunks[slot] = header = encode_header(tag, length)
            size += len(header) + length - (end - head)
            start = end
        chunks.extend(_unchanged(outline, start, stop))
        return size

    emit(0, outline.size)
    return chunks


def _unchanged(outline: Outline, start: int, stop: int) -> list[Chunk]:
    parts = outline.parts(start, stop)
    return [part if isinstance(part, bytes) else Extract.of_model(part) for part in parts]


def _without_storage(outline: Outline, start: int, stop: int) -> list[Chunk]:
    kept: list[Chunk] = []
    for _, head, _, end, _ in outline.fields(start, stop, _STORAGE):
        kept += _unchanged(outline, start, head)
        start = end
    return [*kept, *_unchanged(outline, start, stop)]
