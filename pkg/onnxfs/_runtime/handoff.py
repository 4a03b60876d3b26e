"""A model as a runtime gets it: a small stub, and weights in files that exist only in memory.

We name those files, and write every reference to them. No location or other `external_data`
key of the model reaches a runtime, so it has no path to open.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from itertools import groupby
from typing import TYPE_CHECKING, Any, cast

from onnxfs._base.limits import KIB, MAX_PROTOBUF
from onnxfs._format.catalog import Catalog, Entry, Site
from onnxfs._format.chunks import Chunk, size_of, values_of
from onnxfs._format.external import encode_reference
from onnxfs._format.records import Record
from onnxfs._format.rewrite import Edit, GraphEdits, inline, rewrite
from onnxfs._format.schema import AttributeTag, ModelTag
from onnxfs._format.wire import SHORT, VALUE, encode_header
from onnxfs._open.payloads import Payloads
from onnxfs._read.assemble import assemble
from onnxfs._read.files import Files
from onnxfs._read.reader import confirmed_sources
from onnxfs._runtime.engine import Handoff, Runtime
from onnxfs.errors import ContainmentError, LimitError

if TYPE_CHECKING:
    from onnxfs._runtime.lazy.inputs import TableInputs

_WORTH_TRACING = 64 * KIB
"""Below this, a tensor goes into the stub sooner than we can tell whether it has to."""

_PREAMBLE = encode_header(ModelTag.IR_VERSION, 0) * 4
"""Overridden by the model's own. With "ORTM" at byte 4, a stub would be read as another format."""

_ATTRIBUTE = {AttributeTag.NAME: VALUE, AttributeTag.INTEGER: VALUE}


async def hand_off(
    catalog: Catalog,
    files: Files,
    runtime: Runtime,
    payloads: Payloads | None,
    tables: TableInputs | None,
) -> Handoff:
    """Check every tensor, decide where it goes, and read it there unless `payloads` has it."""
    needs = runtime.needs(catalog)
    _refuse_context_files(catalog)
    records = [*(entry.record for entry in catalog.bulky_entries), *catalog.initializers.values()]
    supplied = {catalog.initializers[name] for name in needs.not_read}
    sources = await confirmed_sources(files, dict.fromkeys(r for r in records if r not in supplied))
    if duplicates := catalog.duplicates(bulky_only=True):
        from onnxfs._save.duplicates import check_equal

        await check_equal(duplicates, files, {})
    # ONNX Runtime would attach the in-memory file to only one tensor of each name.
    left_out = supplied | {entry.record for group in duplicates for entry in group}
    weights = (
        _weights(catalog, left_out | (tables.records if tables else set()))
        if needs.takes_files
        else []
    )

    ready: dict[Record, Any] = {}
    for record in weights:
        buffer = sources[record.location].blob(record.offset, record.nbytes)
        if payloads and record.location is None:
            buffer = payloads.buffer_of(record.offset, record.nbytes)
        if buffer is not None:
            ready[record] = buffer
    shards = _pack(weights, ready, runtime.shard_size)
    graph_edits = needs.graph_edits
    if tables:
        replaced, added = tables.edits
        graph_edits = GraphEdits({**graph_edits.replaced, **replaced}, [*graph_edits.added, *added])
    stub = _stub(catalog, shards, graph_edits)

    unread = [_joined(stub), *(list(map(values_of, s)) for s in shards if s[0] not in ready)]
    sizes = [sum(map(size_of, chunks)) for chunks in unread]
    buffers = list(map(runtime.allocator(sum(sizes)), sizes))
    with files.model.meter.task(sum(sizes[1:] if payloads else sizes)):
        sources[None] = payloads or files.model
        await assemble(sources, *zip(unread, buffers, strict=True))
    stub_buffer, *filled = buffers
    contents = iter(filled)
    in_memory = {
        _shard_name(number): ready[shard[0]] if shard[0] in ready else next(contents)
        for number, shard in enumerate(shards)
    }
    return Handoff(catalog, stub_buffer, in_memory, tables.inputs if tables else [])


def _weights(catalog: Catalog, left_out: set[Record]) -> list[Record]:
    """The tensors that both runtimes take from an in-memory file, and that are worth it."""
    weights = [
        entry
        for entry in catalog.bulky_entries
        if _is_large(entry.record) and _is_in_main_graph(catalog, entry)
    ]
    # Following values through the graph decodes every node, and few models give cause to.
    if suspects := [entry for entry in weights if _may_be_a_shape_input(entry.record)]:
        from onnxfs._format.shape_inputs import must_stay_inline

        left_out |= must_stay_inline(catalog, suspects)
    return [entry.record for entry in weights if entry.record not in left_out]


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


def _pack(weights: list[Record], ready: Collection[Record], shard_size: int) -> list[list[Record]]:
    """The weights of each in-memory file. One that is `ready`, or large, has a file to itself."""
    shards = [[record] for record in weights if record in ready]
    room = -1
    for record in weights:
        if record not in ready:
            if record.nbytes > room:
                shards.append([])
                room = shard_size
            shards[-1].append(record)
            room -= record.nbytes
    return shards


def _shard_name(number: int) -> str:
    return f"onnxfs-{number}"


def _stub(catalog: Catalog, shards: list[list[Record]], graph_edits: GraphEdits) -> list[Chunk]:
    """The model file: references to the shards, and every other tensor inside it."""
    references: dict[Record, list[Chunk]] = {}
    for number, shard in enumerate(shards):
        offset = 0
        for record in shard:
            references[record] = [encode_reference(_shard_name(number), offset, record.nbytes)]
            offset += record.nbytes
    edits = [
        Edit(entry, references.get(entry.record) or inline(values_of(entry.record)))
        for entry in catalog.bulky_entries
        if entry.record in references or entry.record.location is not None
    ]
    stub = [_PREAMBLE, *rewrite(catalog.outline, edits, graph_edits)]
    if (size := sum(map(size_of, stub))) > MAX_PROTOBUF:
        raise LimitError(
            f"{size:,} bytes would have to be inside the model, and ONNX Runtime "
            "parses at most 2 GiB. Move the weights of subgraphs and functions to the main graph, "
            "and give options= as a dict."
        )
    return stub


def _joined(chunks: Iterable[Chunk]) -> list[Chunk]:
    """With neighbouring bytes as one, since each write to JavaScript's memory is a call."""
    joined: list[Chunk] = []
    for is_bytes, run in groupby(chunks, lambda chunk: isinstance(chunk, bytes)):
        neighbours = list(run)
        joined += [b"".join(cast("list[bytes]", neighbours))] if is_bytes else neighbours
    return joined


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
