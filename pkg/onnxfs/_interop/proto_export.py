"""From an opened model to an `onnx.ModelProto`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import nullcontext, suppress
from typing import Any, NamedTuple, TypeAlias

from onnxfs._base.limits import MAX_PROTOBUF, MIB
from onnxfs._base.memory import allocate_message
from onnxfs._base.messages import quote
from onnxfs._base.optional import require
from onnxfs._base.ranges import Span
from onnxfs._format.catalog import Catalog, Entry, Site
from onnxfs._format.chunks import Chunk, size_of, values_of
from onnxfs._format.external import encode_reference
from onnxfs._format.provenance import encode_mark, guarded_location
from onnxfs._format.rewrite import Edit, inline, rewrite
from onnxfs._format.wire import SHORT
from onnxfs._read.assemble import assemble
from onnxfs._read.files import Files
from onnxfs._read.fingerprint import fingerprint
from onnxfs._read.reader import Sources, confirmed_sources
from onnxfs.errors import FormatError, MissingDataError

_Encoded: TypeAlias = memoryview | bytearray

_BATCH = 8 * MIB
_DENSE = 0.95
_VISITED_FIELDS = frozenset(
    ("graph", "functions", "node", "attribute", "initializer", "t", "tensors", "g", "graphs")
)


class _Load(NamedTuple):
    """A tensor's `raw_data` field."""

    entry: Entry
    field: list[Chunk]
    size: int


async def to_proto(catalog: Catalog, files: Files, *, weights: bool) -> Any:
    """Parses the model without its large tensors, and then adds those a batch at a time.

    That holds one copy of the weights, and works past protobuf's 2 GiB limit on a message.
    """
    onnx = require("onnx", "to_onnx")
    bulky = [entry for entry in catalog.bulky_entries if _is_bulky(entry, weights=weights)]
    records = [entry.record for entry in bulky]
    if weights:
        sources = await confirmed_sources(files, records)
        edits = [Edit(entry, []) for entry in bulky if _is_inline(entry)]
    else:
        files.group(records)
        sources = {None: files.model}
        edits = await _refer_to_model_file(files, list(filter(_is_inline, bulky)))

    structure = rewrite(catalog.outline, edits)
    batches = list(_batches(bulky)) if weights else []
    size = sum(map(size_of, structure)) + sum(load.size for batch in batches for load in batch)
    with files.model.meter.task(size):
        proto = await _parse(onnx, structure, sources)
        run = _one_run(bulky) if len(batches) > 1 else None
        async with files.model.streaming(*run) if run else nullcontext():
            for batch in batches:
                _add_values(proto, batch, await _encoded(sources, [load.field for load in batch]))
        if not weights:
            await _mark_references(proto, files, [e for e in bulky if not _is_inline(e)])
    return proto


async def parse_edited(catalog: Catalog, files: Files, edits: list[Edit]) -> Any:
    """The model file with these edits, and whatever values they leave in it."""
    onnx = require("onnx", "to_ir")
    structure = rewrite(catalog.outline, edits)
    with files.model.meter.task(sum(map(size_of, structure))):
        return await _parse(onnx, structure, {None: files.model})


async def _encoded(sources: Sources, messages: list[list[Chunk]]) -> list[_Encoded]:
    buffers = [allocate_message(sum(map(size_of, chunks))) for chunks in messages]
    views = [memoryview(buffer) for buffer in buffers]
    await assemble(sources, *zip(messages, views, strict=True))
    return buffers


async def _parse(onnx: Any, structure: list[Chunk], sources: Sources) -> Any:
    (data,) = await _encoded(sources, [structure])
    try:
        return onnx.ModelProto.FromString(data)
    except require("google.protobuf.message", "to_onnx").DecodeError as error:
        raise FormatError(f"onnx cannot parse {quote(sources[None].label)}: {error}") from None


def _add_values(proto: Any, batch: list[_Load], fields: list[_Encoded]) -> None:
    for (entry, _, size), field in zip(batch, fields, strict=True):
        tensor = _message_at(proto, entry.site)
        if size > MAX_PROTOBUF:  # Too long to parse, but not to assign.
            tensor.raw_data = bytes(memoryview(field)[-entry.record.nbytes :])
        else:
            tensor.MergeFromString(field)
        if not _is_inline(entry):
            tensor.ClearField("external_data")
            tensor.data_location = tensor.DEFAULT


def _one_run(entries: list[Entry]) -> Span | None:
    """The range of the model file that holds these values, if it holds little else."""
    if not all(map(_is_inline, entries)):
        return None
    spans = [(record.offset, record.offset + record.nbytes) for _, record, _ in entries]
    start, stop = min(spans)[0], max(spans)[1]
    is_dense = sum(last - first for first, last in spans) > _DENSE * (stop - start)
    return (start, stop) if is_dense and spans == sorted(spans) else None


def _is_inline(entry: Entry) -> bool:
    return entry.record.location is None


def _is_bulky(entry: Entry, *, weights: bool) -> bool:
    """Loaded values stay in their typed field, as in `onnx.load`. Floats can be referred to."""
    record = entry.record
    can_move = record.is_raw if weights else record.encoded is None and _onnx_save_visits(entry)
    return not _is_inline(entry) or (can_move and record.nbytes > SHORT and not record.fault)


def _onnx_save_visits(entry: Entry) -> bool:
    """Only at such a tensor can `onnx.save` be stopped from overwriting the values."""
    fields = [site.field for site in entry.site.lineage()]
    if fields[0] == "functions" and fields[-1] == "initializer":
        return False
    return _VISITED_FIELDS.issuperset(fields)


async def _refer_to_model_file(files: Files, entries: list[Entry]) -> list[Edit]:
    if not entries:
        return []
    location = guarded_location(files.name, await fingerprint(files.model))
    # `onnx.save` looks at the location only of a tensor that has `raw_data`.
    return [
        Edit(e, [*inline(b""), encode_reference(location, e.record.offset, e.record.nbytes)])
        for e in entries
    ]


async def _mark_references(proto: Any, files: Files, entries: list[Entry]) -> None:
    """Tie references to the data files as they are now. An absent file has no version to tie to."""
    marks: dict[str, bytes] = {}
    for _, record, site in entries:
        if record.provenance or not (location := record.location):
            continue
        if location not in marks:
            marks[location] = b""
            with suppress(MissingDataError):
                source = (await confirmed_sources(files, [record]))[location]
                marks[location] = encode_mark(location, await fingerprint(source))
        for entry in _message_at(proto, site).external_data:
            if entry.key == "location":
                entry.MergeFromString(marks[location])


def _batches(entries: list[Entry]) -> Iterator[list[_Load]]:
    batch: list[_Load] = []
    size = 0
    for entry in entries:
        field = inline(values_of(entry.record))
        length = size_of(field[0]) + entry.record.nbytes
        if batch and size + length > _BATCH:
            yield batch
            batch, size = [], 0
        batch.append(_Load(entry, field, length))
        size += length
    if batch:
        yield batch


def _message_at(proto: Any, site: Site) -> Any:
    if site.parent is None:
        return proto
    message = getattr(_message_at(proto, site.parent), site.field)
    return message if site.item is None else message[site.item]
