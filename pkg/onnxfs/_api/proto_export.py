"""From an opened model to an `onnx.ModelProto`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from onnxfs._format.catalog import Catalog, Entry, Site
from onnxfs._format.external import encode_reference
from onnxfs._format.rewrite import Chunk, Edit, inline, rewrite, size_of
from onnxfs._format.schema import TensorTag
from onnxfs._format.wire import SHORT, encode_header
from onnxfs._plans.assemble import assemble, resolve
from onnxfs._plans.files import Files
from onnxfs._vocabulary.errors import FormatError, quote
from onnxfs._vocabulary.limits import MIB
from onnxfs._vocabulary.memory import allocate
from onnxfs._vocabulary.optional import require
from onnxfs._vocabulary.steps import Plan

_BATCH = 16 * MIB
_LOADED = encode_header(TensorTag.DATA_LOCATION, 0)
"""What `onnx.load` leaves on a tensor that was external."""


def to_proto(catalog: Catalog, files: Files, *, weights: bool) -> Plan[Any]:
    """Parses the model without its large tensors, and then adds those a batch at a time.

    That holds one copy of the weights, and works past protobuf's 2 GiB limit on a message.
    """
    onnx = require("onnx", "to_onnx")
    bulky = [entry for entry in catalog.bulky_entries if _is_bulky(entry)]
    records = [entry.record for entry in bulky]
    if weights:
        sources = yield from files.sources(records)
        edits = [Edit(entry, [] if _is_inline(entry) else [_LOADED]) for entry in bulky]
    else:
        files.group(records)
        sources = {None: files.model}
        edits = [Edit(entry, [_reference(entry, files)]) for entry in bulky if _is_inline(entry)]

    structure = rewrite(catalog.outline, edits)
    batches = list(_batches(bulky)) if weights else []
    sizes = [sum(map(size_of, chunks)) for chunks in (structure, *(c for _, c in batches))]
    buffer = allocate(max(sizes))
    proto = onnx.ModelProto()
    with files.model.meter.task(sum(sizes)):
        yield from assemble(files, resolve(structure, sources), buffer)
        _merge(proto, buffer[: sizes[0]], files)
        for entries, chunks in batches:
            yield from assemble(files, resolve(chunks, sources), buffer)
            position = 0
            for entry in entries:
                start, position = position, position + sum(map(size_of, inline(entry.record)))
                _merge(_message_at(proto, entry.site), buffer[start:position], files)
    return proto


def _is_inline(entry: Entry) -> bool:
    return entry.record.location is None


def _is_bulky(entry: Entry) -> bool:
    """Inline values that `raw_data` does not hold stay in their typed field, as in `onnx.load`."""
    record = entry.record
    return not _is_inline(entry) or (record.is_raw and record.nbytes > SHORT and not record.fault)


def _reference(entry: Entry, files: Files) -> bytes:
    return encode_reference(files.name, entry.record.offset, entry.record.nbytes)


def _batches(entries: list[Entry]) -> Iterator[tuple[list[Entry], list[Chunk]]]:
    batch: list[Entry] = []
    chunks: list[Chunk] = []
    size = 0
    for entry in entries:
        if batch and size + entry.record.nbytes > _BATCH:
            yield batch, chunks
            batch, chunks, size = [], [], 0
        batch.append(entry)
        chunks += inline(entry.record)
        size += entry.record.nbytes
    if batch:
        yield batch, chunks


def _message_at(proto: Any, site: Site) -> Any:
    for step in site.lineage():
        proto = getattr(proto, step.field)
        if step.item is not None:
            proto = proto[step.item]
    return proto


def _merge(message: Any, data: memoryview, files: Files) -> None:
    from google.protobuf.message import DecodeError

    try:
        message.MergeFromString(data)
    except DecodeError as error:
        raise FormatError(f"onnx cannot parse {quote(files.model.label)}: {error}") from None
