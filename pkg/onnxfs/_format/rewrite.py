"""Writes a model again with some tensors stored differently, and every other byte as it was."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from onnxfs._format.catalog import Entry
from onnxfs._format.chunks import Chunk, Extract, size_of
from onnxfs._format.outline import Outline
from onnxfs._format.schema import TYPED_TAGS, ModelTag, TensorTag
from onnxfs._format.wire import RUN, SPAN, Field, encode_header

_STORAGE = dict.fromkeys(
    (*TYPED_TAGS, TensorTag.RAW_DATA, TensorTag.EXTERNAL_DATA, TensorTag.DATA_LOCATION), RUN
)


class Edit(NamedTuple):
    """New storage fields for one tensor. Its name, shape, type and other fields stay."""

    entry: Entry
    storage: list[Chunk]


class GraphEdits(NamedTuple):
    """Changes to the main graph's own fields: its nodes, initializers, inputs and so on."""

    replaced: Mapping[Field, Sequence[Chunk]]
    """For fields from `Outline.graph_fields`, the whole fields that take their place, if any."""
    added: Sequence[bytes]
    """Whole fields to come after the rest."""


def inline(values: Chunk) -> list[Chunk]:
    """Storage fields that hold `values` as `raw_data`."""
    return [encode_header(TensorTag.RAW_DATA, size_of(values)), values]


def rewrite(
    outline: Outline, edits: Iterable[Edit], graph: GraphEdits | None = None
) -> list[Chunk]:
    """The edited model. Only what is edited, and the lengths of what encloses it, change."""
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
    replaced = {field[1]: chunks for field, chunks in graph.replaced.items()} if graph else {}
    for start, stop in outline.omitted:
        replaced[start], touched[start] = (), (0, start, start, stop, None)
    tail = [
        chunk
        for _, head, _, stop, _ in outline.appended
        for chunk in replaced.get(head, _unchanged(outline, head, stop))
    ]
    if graph:
        touched.update({field[1]: field for field in graph.replaced})
        tail += graph.added
    added: dict[int, list[Chunk]] = {}
    if replaced or tail:
        graphs = outline.fields(0, outline.size, {ModelTag.GRAPH: SPAN})
        touched.update({field[1]: field for field in graphs})
        added[graphs[-1][1]] = tail
    pending = [touched[head] for head in sorted(touched, reverse=True)]
    chunks: list[Chunk] = []

    def emit(start: int, stop: int) -> int:
        """Add a message's body to `chunks`, and return its new size."""
        size = stop - start
        while pending and pending[-1][1] < stop:
            tag, head, body, end, _ = pending.pop()
            chunks.extend(_unchanged(outline, start, head))
            start = end
            if head in replaced:
                while pending and pending[-1][1] < end:  # Edits inside it no longer apply.
                    pending.pop()
                chunks.extend(replaced[head])
                size += sum(map(size_of, replaced[head])) - (end - head)
                continue
            slot = len(chunks)
            chunks.append(b"")
            if head in storage:
                tensor = [*_without_storage(outline, body, end), *storage[head]]
                chunks.extend(tensor)
                length = sum(map(size_of, tensor))
            else:
                length = emit(body, end)
                if head in added:
                    chunks.extend(added[head])
                    length += sum(map(size_of, added[head]))
            chunks[slot] = header = encode_header(tag, length)
            size += len(header) + length - (end - head)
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
