"""What a `TensorProto` says about itself, and where its values lie."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from math import prod
from typing import TYPE_CHECKING

from onnxfs._base import dtypes
from onnxfs._base.dtypes import DataType
from onnxfs._base.limits import MAX_RANK, MAX_TENSOR_SIZE
from onnxfs._base.messages import quote
from onnxfs._base.ranges import Span, union
from onnxfs._format import canonical
from onnxfs._format.outline import Outline
from onnxfs._format.schema import TYPED_FIELDS, TYPED_TAGS, TensorTag
from onnxfs._format.wire import (
    RUN,
    SPAN,
    VALUE,
    Field,
    fields_of,
    malformed,
    read_header,
    read_varint,
    signed,
    text,
)
from onnxfs.errors import Error, FormatError, LimitError, UnsupportedError

if TYPE_CHECKING:
    from onnxfs._format.external import Prepacked
    from onnxfs._format.provenance import Provenance

_WANTED = {
    TensorTag.DIM: VALUE,
    TensorTag.PACKED_DIMS: VALUE,
    TensorTag.DATA_TYPE: VALUE,
    TensorTag.NAME: VALUE,
    TensorTag.EXTERNAL_DATA: VALUE,
    TensorTag.DATA_LOCATION: VALUE,
    TensorTag.RAW_DATA: SPAN,
    TensorTag.SEGMENT: SPAN,
    **{single: RUN for _, single in TYPED_FIELDS.values()},
    **{packed: SPAN for packed, single in TYPED_FIELDS.values() if packed != single},
}
_RAW_LAYOUT_FIELDS = ("float_data", "double_data")
_DEFAULT, _EXTERNAL = 0, 1


class Record:
    """One tensor. Its values are `nbytes` at `offset` in `raw_data`'s layout, unless `encoded`.

    A tensor that cannot be read is still listed: `fault` says what is wrong with it.
    """

    __slots__ = (
        "checksum",
        "count",
        "encoded",
        "fault",
        "is_raw",
        "location",
        "name",
        "nbytes",
        "offset",
        "prepacked",
        "provenance",
        "shape",
        "type",
    )

    def __init__(self, name: str, type_: DataType, shape: tuple[int, ...], count: int) -> None:
        self.name = name
        self.type = type_
        self.shape = shape
        self.count = count
        self.nbytes = (count * type_.bits + 7) // 8
        self.location: str | None = None
        """The data file, or None for the model file."""
        self.offset = 0
        self.encoded: list[Span] | None = None
        """The typed fields that hold the values, headers included, when they need decoding."""
        self.is_raw = False
        """Whether the values are in the `raw_data` field."""
        self.checksum = ""
        self.provenance: Provenance | None = None
        self.prepacked: tuple[Prepacked, ...] = ()
        self.fault: Error | None = None

    @property
    def spans(self) -> list[Span]:
        """The bytes of its file that hold the values."""
        return [(self.offset, self.offset + self.nbytes)] if self.encoded is None else self.encoded

    @property
    def stored_size(self) -> int:
        """How many bytes a read of the values takes."""
        if self.encoded is None:
            return self.nbytes
        return sum(stop - start for start, stop in self.encoded)

    def blame(self, error: Error) -> Error:
        """`error`, naming this tensor and its location."""
        place = "" if self.location is None else f" at location {quote(self.location)}"
        return error.about(f"Tensor {quote(self.name)}{place}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Errors that leave this block name this tensor."""
        try:
            yield
        except Error as error:
            raise self.blame(error) from None

    def flattened(self) -> Record:
        """The same values, as a vector."""
        from copy import copy

        flat = copy(self)
        flat.shape = (self.count,)
        return flat

    def blobs(self) -> list[Record]:
        """Its prepacked buffers."""
        return [self.blob(*blob) for _, blobs in self.prepacked for blob in blobs]

    def blob(self, offset: int, length: int) -> Record:
        """A range of this tensor's file, as a tensor of bytes."""
        blob = Record(self.name, dtypes.BY_NAME["uint8"], (length,), length)
        blob.location, blob.offset, blob.fault = self.location, offset, self.fault
        return blob


def parse_tensor(outline: Outline, occurrences: Sequence[Field]) -> Record:
    """The tensor that one field holds, or that several occurrences of a field merge into."""
    if len(occurrences) == 1 and (record := _parse_canonical(outline, occurrences[0])):
        return record
    name = b""
    code = data_location = 0
    dims: list[int] = []
    entries: list[bytes] = []
    typed: list[Field] = []
    raw: Field | None = None
    is_segment = False
    for field in outline.merged(occurrences, _WANTED):
        tag, value = field[0], field[4]
        if tag == TensorTag.DIM:
            dims.append(value)
        elif tag == TensorTag.EXTERNAL_DATA:
            entries.append(value)
        elif tag == TensorTag.DATA_TYPE:
            code = value
        elif tag == TensorTag.NAME:
            name = value
        elif tag == TensorTag.RAW_DATA:
            raw = field
        elif tag == TensorTag.DATA_LOCATION:
            if value & 0xFFFFFFFF in (_DEFAULT, _EXTERNAL):
                data_location = value & 0xFFFFFFFF
        elif tag in TYPED_TAGS:
            typed.append(field)
        elif tag == TensorTag.PACKED_DIMS:
            dims += _packed_dims(value)
        else:
            is_segment = True
    if len(dims) > MAX_RANK:
        raise LimitError(f"tensor {quote(text(name))} has more than {MAX_RANK} dimensions")
    type_, shape, count, fault = _describe(code, tuple(dims))
    record = Record(text(name), type_, shape, count)
    try:
        if data_location == _EXTERNAL:
            _place_external(record, entries)
        elif raw and type_ is not dtypes.STRING:
            record.is_raw = True
            _place(record, raw[2], raw[3] - raw[2])
        else:
            _place_typed(record, typed)
    except Error as error:
        record.fault = error.with_traceback(None)
    if is_segment:
        fault = UnsupportedError("it is one segment of a tensor, which onnx does not load either.")
    if fault:
        record.fault = fault
    return record


def _parse_canonical(outline: Outline, field: Field) -> Record | None:
    """A sound tensor with nothing but a name, a shape, a type and one range of raw values."""
    data, base = outline.segment_at(field[2])
    stop = field[3] - base
    if not (head := canonical.HEAD.match(data, field[2] - base, stop)):
        return None
    type_, shape, count, fault = _describe_encoded(head[1])
    name_start = head.end()
    name_stop = name_start + head[2][0]
    if fault or not type_.bits or name_stop + 2 > stop:
        return None
    record = Record(text(data[name_start:name_stop]), type_, shape, count)
    if data[name_stop] == TensorTag.RAW_DATA:
        try:
            _, start, end = read_header(data, name_stop)
        except IndexError:
            return None
        record.offset, record.is_raw = base + start, True
        return record if end == stop and end - start == record.nbytes else None
    if stop > len(data) or not (reference := canonical.match_reference(data, name_stop, stop)):
        return None
    location, record.offset, length = reference
    record.location = location.decode("utf-8", "surrogateescape")
    return record if length == record.nbytes else None


@lru_cache(maxsize=1024)
def _describe_encoded(head: bytes) -> tuple[DataType, tuple[int, ...], int, Error | None]:
    *dims, code = (field[4] for field in fields_of(head, _WANTED))
    return _describe(code, tuple(dims))


def _packed_dims(data: bytes) -> list[int]:
    dims: list[int] = []
    position = 0
    try:
        while position < len(data) and len(dims) <= MAX_RANK:
            dim, position = read_varint(data, position)
            dims.append(dim)
    except IndexError:
        raise malformed("a number does not end") from None
    return dims


@lru_cache(maxsize=1024)
def _describe(
    code: int, dims: tuple[int, ...]
) -> tuple[DataType, tuple[int, ...], int, Error | None]:
    """Type, shape, element count and fault. A model has many tensors but few shapes."""
    type_ = dtypes.from_code(signed(code, 32))
    shape = tuple(signed(dim, 64) for dim in dims)
    if type_ is dtypes.UNDEFINED:
        return type_, shape, 0, FormatError("it has no data type. Export the model again.")
    if any(dim < 0 for dim in shape):
        return type_, shape, 0, FormatError(f"its shape {shape} has a negative dimension.")
    # numpy also refuses an empty array whose other dimensions overflow.
    count = prod(shape)
    if prod(filter(None, shape)) * type_.alignment > (MAX_TENSOR_SIZE if count else sys.maxsize):
        return type_, shape, 0, LimitError(f"its shape {shape} overflows an array's size.")
    return type_, shape, count, None


def _place(record: Record, offset: int, length: int) -> None:
    record.offset = offset
    if not record.type.bits:
        record.nbytes = length
    elif length != record.nbytes:
        raise FormatError(
            f"it holds {length:,} bytes, but {record.type.name} of shape {record.shape} takes "
            f"{record.nbytes:,}. Export the model again."
        )


def _place_external(record: Record, entries: list[bytes]) -> None:
    from onnxfs._format.external import parse_reference

    reference = parse_reference(entries)
    record.location, record.provenance = reference.location, reference.provenance
    record.checksum, record.prepacked = reference.checksum, reference.prepacked
    offset, length = reference.offset, reference.length
    if reference.fault:
        raise reference.fault
    if record.type is dtypes.STRING:
        raise FormatError("strings cannot be stored as external data.")
    if not (length or record.type.bits or not record.count):
        raise UnsupportedError("its data type is newer than this version, and it gives no length.")
    _place(record, offset, length or record.nbytes)


def _place_typed(record: Record, typed: list[Field]) -> None:
    field_name = record.type.field
    tags = TYPED_FIELDS.get(field_name, TYPED_TAGS)
    own = [field for field in typed if field[0] in tags]
    if len(own) == 1 and field_name in _RAW_LAYOUT_FIELDS:
        tag, _, start, stop, _ = own[0]
        if tag == TYPED_FIELDS[field_name][0]:
            _place(record, start, stop - start)
            return
    record.encoded = union((field[1], field[3]) for field in own)
    stored = record.stored_size
    if not record.type.bits:
        record.nbytes = stored
    # A value takes at least a byte in a typed field, and at most eight in an array.
    if record.nbytes > 8 * stored or (record.count and not stored):
        raise FormatError(f"it holds too few values for its shape {record.shape}.")
