"""A model as a runtime gets it: a small stub, and weights in files that exist only in memory.

We name those files, and write every reference to them. No location or other `external_data`
key of the model reaches a runtime, so it has no path to open.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any, NamedTuple, cast

from onnxfs._base.limits import KIB, MAX_PROTOBUF
from onnxfs._format.catalog import Catalog, Entry, Site
from onnxfs._format.chunks import Chunk, Extract, size_of, values_of
from onnxfs._format.external import encode_reference
from onnxfs._format.records import Record
from onnxfs._format.rewrite import Edit, GraphEdits, inline, rewrite
from onnxfs._format.schema import AttributeTag, ModelTag
from onnxfs._format.wire import SHORT, VALUE, encode_header
from onnxfs._io.source import Source
from onnxfs._read.assemble import assemble
from onnxfs._read.files import Files
from onnxfs._read.reader import Sources, confirmed_sources
from onnxfs._runtime.engine import Handoff, Runtime
from onnxfs.errors import ContainmentError, LimitError

_WORTH_TRACING = 64 * KIB
"""Below this, a tensor goes into the stub sooner than we can tell whether it has to."""

_PREAMBLE = encode_header(ModelTag.IR_VERSION, 0) * 4
"""Overridden by the model's own. With "ORTM" at byte 4, a stub would be read as another format."""

_ATTRIBUTE = {AttributeTag.NAME: VALUE, AttributeTag.INTEGER: VALUE}


class Shard(NamedTuple):
    """One in-memory file: ranges of one source, end to end."""

    name: str
    source: Source
    extracts: list[Extract]

    @property
    def size(self) -> int:
        return sum(extract.length for extract in self.extracts)


async def hand_off(catalog: Catalog, files: Files, runtime: Runtime) -> Handoff:
    """Check every tensor, decide where it goes, and read it there."""
    needs = runtime.needs(catalog)
    shard_size = runtime.shard_size if needs.takes_files else None
    stub, shards, sources = await _lay_out(catalog, files, shard_size, needs.graph_edits)
    blobs = {s.name: blob for s in shards if (blob := _as_blob(s)) is not None}
    unread = [shard for shard in shards if shard.name not in blobs]
    total = sum(map(size_of, stub)) + sum(shard.size for shard in unread)
    allocate = runtime.allocator(total)
    stub_buffer = allocate(sum(map(size_of, stub)))
    buffers = {shard.name: allocate(shard.size) for shard in unread}
    with files.model.meter.task(total):
        outputs = [(shard.extracts, buffers[shard.name]) for shard in unread]
        await assemble(sources, (stub, stub_buffer), *outputs)
    return Handoff(catalog, stub_buffer, blobs | buffers, [])


def _as_blob(shard: Shard) -> Any:
    (_, offset, length), *others = shard.extracts
    return None if others else shard.source.blob(offset, length)


async def _lay_out(
    catalog: Catalog, files: Files, shard_size: int | None, graph_edits: GraphEdits
) -> tuple[list[Chunk], list[Shard], Sources]:
    _refuse_context_files(catalog)
    entries = catalog.bulky_entries
    records = dict.fromkeys([*(entry.record for entry in entries), *catalog.initializers.values()])
    sources = await confirmed_sources(files, records)
    weights = [] if shard_size is None else _weights(catalog)
    if duplicates := catalog.duplicates(bulky_only=True):
        from onnxfs._save.duplicates import check_equal

        await check_equal(duplicates, files, {})
        # ONNX Runtime would attach the in-memory file to only one tensor of each name.
        repeated = {entry.record for group in duplicates for entry in group}
        weights = [record for record in weights if record not in repeated]
    shards, references = _pack(weights, sources, shard_size or 0)
    edits = [
        Edit(entry, references.get(entry.record) or inline(values_of(entry.record)))
        for entry in entries
        if entry.record in references or entry.record.location is not None
    ]
    stub = list(_joined([_PREAMBLE, *rewrite(catalog.outline, edits, graph_edits)]))
    if (size := sum(map(size_of, stub))) > MAX_PROTOBUF:
        raise LimitError(
            f"{size:,} bytes would have to be inside the model, and ONNX Runtime "
            "parses at most 2 GiB. Move the weights of subgraphs and functions to the main graph, "
            "and give options= as a dict."
        )
    return stub, shards, sources


def _weights(catalog: Catalog) -> list[Record]:
    """The tensors that both runtimes take from an in-memory file, and that are worth it."""
    weights = [
        entry
        for entry in catalog.bulky_entries
        if _is_large(entry.record) and _is_in_main_graph(catalog, entry)
    ]
    # Following values through the graph decodes every node, and few models give cause to.
    kept: set[Record] = set()
    if suspects := [entry for entry in weights if _may_be_a_shape_input(entry.record)]:
        from onnxfs._format.shape_inputs import must_stay_inline

        kept = must_stay_inline(catalog, suspects)
    return [entry.record for entry in weights if entry.record not in kept]


def _may_be_a_shape_input(record: Record) -> bool:
    """Shape inference reads the values of nothing but scalars, vectors and indices."""
    return len(record.shape) < 2 or record.type.name in ("int32", "int64")


def _is_large(record: Record) -> bool:
    threshold = _WORTH_TRACING if _may_be_a_shape_input(record) else SHORT
    return record.encoded is None and record.nbytes > threshold


def _is_in_main_graph(catalog: Catalog, entry: Entry) -> bool:
    if catalog.initializers.get(entry.record.name) is entry.record:
        return True
    lineage = entry.site.lineage()
    path = [site.field for site in lineage]
    return (
        path == ["graph", "node", "attribute", "t"]
        and catalog.node(lineage[1]).op_type == "Constant"
    )


def _pack(
    weights: list[Record], sources: Mapping[str | None, Source], shard_size: int
) -> tuple[list[Shard], dict[Record, list[Chunk]]]:
    """The shards, and the storage fields that point each weight at its place in one."""
    shards: list[Shard] = []
    references: dict[Record, list[Chunk]] = {}
    filling: dict[Source, tuple[Shard, int]] = {}
    for record in weights:
        source = sources[record.location]
        shard, offset = filling.get(source, (None, 0))
        if shard is None or source.blob(0, 0) is not None or offset + record.nbytes > shard_size:
            shard, offset = Shard(f"onnxfs-{len(shards)}", source, []), 0
            shards.append(shard)
        shard.extracts.append(Extract(record.location, record.offset, record.nbytes))
        references[record] = [encode_reference(shard.name, offset, record.nbytes)]
        filling[source] = shard, offset + record.nbytes
    return shards, references


def _joined(parts: Iterable[Chunk]) -> Iterator[Chunk]:
    """With neighbouring bytes as one, since each write to JavaScript's memory is a call."""
    for is_bytes, run in groupby(parts, lambda part: isinstance(part, bytes)):
        if is_bytes:
            yield b"".join(cast("Iterator[bytes]", run))
        else:
            yield from run


def _refuse_context_files(catalog: Catalog) -> None:
    """An EPContext node can name files too, which its execution provider would open by path."""
    if not catalog.outline.mentions(b"EPContext", 0, catalog.outline.size):
        return
    for site in catalog.sites():
        if (
            site.kind == "Attribute"
            and site.parent
            and _names_a_file(catalog, site)
            and catalog.node(site.parent).op_type == "EPContext"
        ):
            raise ContainmentError(
                "An EPContext node names a file that the runtime would open unchecked. Compile "
                "the model with ep.context_embed_mode=1, or give its path to onnxruntime yourself."
            )


def _names_a_file(catalog: Catalog, attribute: Site) -> bool:
    values = {field[0]: field[4] for field in catalog.fields(attribute, _ATTRIBUTE)}
    name = values.get(AttributeTag.NAME)
    return name == b"onnx_model_filename" or (
        name == b"embed_mode" and values.get(AttributeTag.INTEGER) != 1
    )
