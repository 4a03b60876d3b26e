"""Decides where each tensor of a saved model goes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from math import lcm
from numbers import Integral
from typing import NamedTuple, TypeAlias

from onnxfs._base import dtypes
from onnxfs._base.limits import MAX_PROTOBUF
from onnxfs._format.catalog import Catalog, Entry
from onnxfs._format.chunks import Chunk, Extract, join_bytes, size_of, values_of
from onnxfs._format.external import Prepacked, encode_reference
from onnxfs._format.records import Record
from onnxfs._format.rewrite import Edit, inline, rewrite
from onnxfs._format.schema import TensorTag
from onnxfs._format.shape_inputs import must_stay_inline
from onnxfs._format.wire import SPAN
from onnxfs._save.references import is_reference
from onnxfs.errors import LimitError, UnsupportedError

_DEFAULT_SHARD_SIZE = 2_000_000_000
"""Under 2 GiB, which bounds an ArrayBuffer in Chromium and an array in Pyodide."""

_BLOB_ALIGNMENT = 64
"""Kernels read prepacked buffers with their widest vector instructions."""


class Policy(NamedTuple):
    """The options of `save` that shape its files."""

    size_threshold: int
    alignment: int
    align_threshold: int
    max_shard_size: int
    embed: bool
    keep_references: bool

    @classmethod
    def of(
        cls,
        size_threshold: int,
        alignment: int,
        align_threshold: int,
        max_shard_size: int | None,
        embed: bool,
        keep_references: bool,
        data_name: str | None,
    ) -> Policy:
        """From the caller's arguments, which are checked."""
        if embed and keep_references:
            raise ValueError("embed=True leaves no references, so it cannot go with keeping them.")
        for option, value in (("max_shard_size", max_shard_size), ("data_name", data_name)):
            if (embed or keep_references) and value is not None:
                one_file = "embed" if embed else "keep_references"
                raise ValueError(f"{one_file}=True writes one file, so it cannot go with {option}.")
        shard_size = _DEFAULT_SHARD_SIZE if max_shard_size is None else max_shard_size
        return cls(
            _byte_count("size_threshold", size_threshold, least=0),
            _byte_count("alignment", alignment, least=1),
            _byte_count("align_threshold", align_threshold, least=0),
            _byte_count("max_shard_size", shard_size, least=1),
            embed,
            keep_references,
        )


_Slot: TypeAlias = tuple[int, int, int, tuple[Prepacked, ...]]
"""A tensor's shard, offset, length and blobs. The cycle collector passes over plain tuples."""


class Layout:
    """The contents of the data files, and of a model file that can call them by any names."""

    def __init__(
        self, catalog: Catalog, policy: Policy, replacements: Mapping[Record, Chunk]
    ) -> None:
        self.shards: list[list[Chunk]] = []
        self.needed: list[Record] = []
        """The tensors and blobs whose values are read."""
        self.kept: list[Record] = []
        """The tensors whose references stay as they are."""
        self._catalog = catalog
        self._policy = policy
        self._inline: list[Edit] = []
        self._external: list[Entry] = []
        self._slots: list[_Slot] = []
        self._shared: dict[object, _Slot] = {}
        self._end = 0
        self._zeros = memoryview(b"")
        large = [e for e in catalog.entries if e.record.nbytes >= max(policy.size_threshold, 1)]
        large = [] if policy.embed or policy.keep_references else large
        movable = {entry.record for entry in large} - must_stay_inline(catalog, large)
        for entry in catalog.entries:
            record = entry.record
            new = replacements.get(record)
            if new is None:
                if record.location is None and _is_opaque(record):
                    continue
                if policy.keep_references and is_reference(record):
                    self.kept.append(record)
                    continue
                self.needed.append(record)
            if record in movable:
                self._external.append(entry)
                self._slots.append(self._slot(record, new))
            else:
                self._keep_inline(entry, new)

    def model(self, names: Sequence[str]) -> list[Chunk]:
        """The model file, when the shards have these names."""
        references = [
            Edit(entry, [encode_reference(names[shard], offset, length, prepacked)])
            for entry, (shard, offset, length, prepacked) in zip(
                self._external, self._slots, strict=True
            )
        ]
        chunks = join_bytes(rewrite(self._catalog.outline, [*self._inline, *references]))
        if (size := sum(map(size_of, chunks))) > MAX_PROTOBUF:
            remedy = "Leave out embed=True" if self._policy.embed else "Lower size_threshold"
            remedy = "Leave out keep_references=True" if self._policy.keep_references else remedy
            raise LimitError(
                f"The model file would take {size:,} bytes, and protobuf reads less than 2 GiB. "
                f"{remedy}, so that its tensors go to data files."
            )
        return chunks

    def _keep_inline(self, entry: Entry, new: Chunk | None) -> None:
        record = entry.record
        storage: list[Chunk]
        if new is not None:
            storage = [new] if record.type is dtypes.STRING else inline(new)
        elif record.location is None and not self._has_stale_reference(entry):
            return
        elif record.encoded is None:
            storage = inline(values_of(record))
        else:
            storage = list(map(Extract.of_model, record.encoded))
        self._inline.append(Edit(entry, storage))

    def _has_stale_reference(self, entry: Entry) -> bool:
        return bool(self._catalog.fields(entry.site, {TensorTag.EXTERNAL_DATA: SPAN}))

    def _slot(self, record: Record, new: Chunk | None) -> _Slot:
        values = values_of(record) if new is None else new
        if new is not None or record.location is None:
            return self._place(record, values, ())
        # Tied weights that shared their bytes go on sharing them.
        key = record.location, record.offset, record.nbytes, record.type.code, record.prepacked
        if key not in self._shared:
            self._shared[key] = self._place(record, values, record.prepacked)
        return self._shared[key]

    def _place(self, record: Record, values: Chunk, prepacked: tuple[Prepacked, ...]) -> _Slot:
        """Append a tensor and its blobs, which have to share a file."""
        blobs = record.blobs() if prepacked else []
        self.needed += blobs
        items = [
            (values, record.type.alignment),
            *((values_of(blob), _BLOB_ALIGNMENT) for blob in blobs),
        ]
        *_, last = self._offsets(items)
        if not self.shards or last + size_of(items[-1][0]) > self._policy.max_shard_size:
            self.shards.append([])
            self._end = 0
        offsets = list(self._offsets(items))
        for offset, (chunk, _) in zip(offsets, items, strict=True):
            if offset > self._end:
                self.shards[-1].append(self._padding(offset - self._end))
            _append(self.shards[-1], chunk)
            self._end = offset + size_of(chunk)
        blob_offsets = iter(offsets[1:])
        moved = tuple(
            Prepacked(key, tuple((next(blob_offsets), length) for _, length in spans))
            for key, spans in prepacked
        )
        return len(self.shards) - 1, offsets[0], record.nbytes, moved

    def _offsets(self, items: Sequence[tuple[Chunk, int]]) -> Iterator[int]:
        """Where chunks that need these alignments would start in the current shard."""
        position, policy = self._end, self._policy
        for chunk, least in items:
            size = size_of(chunk)
            multiple = lcm(least, policy.alignment) if size > policy.align_threshold else least
            position += -position % multiple
            yield position
            position += size

    def _padding(self, size: int) -> memoryview:
        if size > len(self._zeros):
            self._zeros = memoryview(bytes(2 * size))
        return self._zeros[:size]


def _append(chunks: list[Chunk], chunk: Chunk) -> None:
    """Tensors that stay neighbours become one range."""
    last = chunks[-1] if chunks else None
    if (
        isinstance(last, Extract)
        and isinstance(chunk, Extract)
        and (last.file, last.offset + last.length) == (chunk.file, chunk.offset)
    ):
        chunks[-1] = Extract(last.file, last.offset, last.length + chunk.length)
    else:
        chunks.append(chunk)


def _byte_count(option: str, value: object, *, least: int) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{option} is a whole number of bytes from {least} up, not {value!r}.")
    return int(value)


def _is_opaque(record: Record) -> bool:
    """Whether an inline tensor may be sound, but can only be copied as it stands."""
    is_undecodable = record.encoded is not None and not record.type.field and not record.fault
    return is_undecodable or isinstance(record.fault, UnsupportedError)
