"""From an `onnx_ir.Model` to a model file and data files that can be opened like any others.

The model file is the structure alone. A tensor from `to_ir` becomes a reference to the file that
it lies in, and a new one a reference to a file whose parts are made as they are read.
"""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import onnx
import onnx_ir as ir

from onnxfs._base import dtypes
from onnxfs._base.collector import collector_paused
from onnxfs._base.driver import run
from onnxfs._base.messages import quote
from onnxfs._base.meter import Meter
from onnxfs._format.external import encode_reference
from onnxfs._format.provenance import guarded_location
from onnxfs._format.records import Record
from onnxfs._format.schema import TensorTag
from onnxfs._format.wire import SHORT, encode_field
from onnxfs._interop.ir_losses import cause_of
from onnxfs._interop.ir_tensor import StoredTensor
from onnxfs._interop.ir_views import Views
from onnxfs._interop.shared_source import SharedSource
from onnxfs._io.location import tidy
from onnxfs._io.memory import MemorySource
from onnxfs._io.opener import Opener
from onnxfs._io.source import Source
from onnxfs._open.load import Request
from onnxfs._read.arrays import read_raw
from onnxfs._read.files import Files
from onnxfs._read.fingerprint import fingerprint
from onnxfs._save.computed_source import ComputedSource
from onnxfs._save.references import UNNAMED
from onnxfs._save.replacement import encode_replacement
from onnxfs.errors import FormatError, SourceChangedError

_NO_VALUES = encode_field(TensorTag.RAW_DATA, b"")
"""Beside a reference, it makes `onnx.save` check the location, and so stop at a guarded one."""


def ir_request(model: ir.Model, base: Any, files: Any, opener: Opener) -> Request:
    """`base` and `files` are for the model's `ir.ExternalTensor`s. The model is left unchanged."""
    storage = _Storage(opener.meter)
    view = Views(storage.stand_in).model(model)
    try:
        with collector_paused():
            proto = ir.serde.serialize_model(view)
    except ir.serde.SerdeError as error:
        raise FormatError(f"onnx-ir cannot write the model: {cause_of(error)}.") from error
    if storage.sources:
        if not isinstance(files, Mapping | None):
            raise TypeError("With an onnx-ir model, files= takes a dict from location to file.")
        files = {**(files or {}), **storage.sources}
    structure = MemorySource("<onnx_ir.Model>", proto.SerializeToString(), opener.meter)
    return Request(structure, storage.base if base is None else base, files, opener)


@contextmanager
def being_saved(model: ir.Model) -> Iterator[set[Files]]:
    """Around a save. Gives the files of the opened models that its tensors come from.

    As `onnx_ir.save` does, it invalidates each `ExternalTensor` whose file gets replaced. Such a
    tensor holds only a path and an offset, and would read another tensor's bytes there.
    """
    other_models: set[Files] = set()
    by_path: dict[str, list[ir.ExternalTensor]] = {}

    def note(tensor: ir.TensorProtocol) -> ir.TensorProtocol:
        if isinstance(tensor, ir.ExternalTensor):
            by_path.setdefault(tensor.path, []).append(tensor)
        elif isinstance(tensor, StoredTensor):
            other_models.add(tensor.files)
        return tensor

    Views(note).model(model)
    before = {path: _identity(path) for path in by_path}
    try:
        yield other_models
    finally:
        for path, tensors in by_path.items():
            if _identity(path) != before[path]:
                for tensor in tensors:
                    tensor.invalidate()


class _StandIn(ir.serde.TensorProtoTensor):
    """A tensor that onnx-ir writes just as its proto is."""

    def _validate_float6_data(self) -> None:
        """onnx-ir would take the empty `raw_data` beside a reference for the values."""


class _Storage:
    """Decides where each tensor's values are to be found."""

    def __init__(self, meter: Meter) -> None:
        self.sources: dict[str, Source] = {}
        """By location."""
        self.base: str | None = None
        """The folder of the first `ExternalTensor`."""
        self._meter = meter
        self._in_base: set[str] = set()
        self._shared: dict[tuple[Files, str | None], tuple[SharedSource, str]] = {}
        self._computed = ComputedSource(meter)
        self._computed_location = ""
        self._offsets: dict[int, int] = {}
        """Of computed tensors, by `id`, so that one that is used twice is made once."""

    def stand_in(self, tensor: ir.TensorProtocol) -> ir.TensorProtocol:
        """A tensor that says the same, and holds at most a few values."""
        proto = onnx.TensorProto(
            name=tensor.name or None,
            doc_string=tensor.doc_string or None,
            data_type=tensor.dtype.value,
            dims=tensor.shape.numpy(),
        )
        proto.MergeFromString(self._fields(tensor))
        stand_in = _StandIn(proto)
        stand_in.metadata_props.update(tensor.metadata_props)
        return stand_in

    def _fields(self, tensor: ir.TensorProtocol) -> bytes:
        """The storage fields of its `TensorProto`."""
        if tensor.dtype == ir.DataType.STRING:
            return bytes(encode_replacement(_record_of(tensor), tensor.numpy()))
        if not tensor.size:
            return _NO_VALUES
        if isinstance(tensor, StoredTensor):
            if tensor.record.encoded is None and not tensor.record.fault:
                return self._refer_to(tensor.files, tensor.record)
        elif isinstance(tensor, ir.ExternalTensor):
            if reference := self._refer(tensor):
                return reference
        elif tensor.nbytes <= SHORT and not isinstance(tensor, ir.LazyTensor):
            return encode_field(TensorTag.RAW_DATA, bytes(_bytes_of(tensor)))
        if not self._computed_location:
            self._computed_location = self._add_unnamed(self._computed, "new tensors")
        if id(tensor) not in self._offsets:
            self._offsets[id(tensor)] = self._computed.add(tensor.nbytes, partial(_make, tensor))
        offset = self._offsets[id(tensor)]
        return _NO_VALUES + encode_reference(self._computed_location, offset, tensor.nbytes)

    def _refer_to(self, files: Files, record: Record) -> bytes:
        key = files, record.location
        if key not in self._shared:
            source = SharedSource(files, record.location, self._meter)
            location = record.location
            is_in_model_file = record.provenance and record.provenance.is_model_file
            if location and not is_in_model_file and self._is_free(tidy(location)):
                self.sources[tidy(location)] = source
            else:
                location = self._add_unnamed(source, posixpath.basename(location or files.name))
            self._shared[key] = source, location
        source, location = self._shared[key]
        source.add(record)
        reference = encode_reference(location, record.offset, record.nbytes, record.prepacked)
        return reference if location == record.location else _NO_VALUES + reference

    def _refer(self, tensor: ir.ExternalTensor) -> bytes | None:
        """Its own reference, unless the location would then mean another file."""
        if not tensor.valid():
            raise SourceChangedError(
                f"The file of tensor {quote(tensor.name or '')} has been replaced. "
                "Load the model again."
            )
        location, folder = os.fspath(tensor.location), os.path.abspath(tensor.base_dir)
        self.base = self.base or folder
        if folder != self.base or tidy(location) in self.sources:
            return None
        self._in_base.add(tidy(location))
        return encode_reference(location, tensor.offset or 0, tensor.length or tensor.nbytes)

    def _is_free(self, path: str) -> bool:
        return path not in self.sources and path not in self._in_base

    def _add_unnamed(self, source: Source, hint: str) -> str:
        """A location for what is not a data file by that name. `onnx.save` stops at it."""
        name = f"{UNNAMED}{len(self.sources)}: {hint}>"
        self.sources[tidy(name)] = source
        # These sources have versions, so nothing is read.
        return guarded_location(name, run(fingerprint(source), "open_async"))


async def _make(tensor: ir.TensorProtocol) -> memoryview:
    if isinstance(tensor, StoredTensor):
        return await read_raw(tensor.files, tensor.record)
    return _bytes_of(tensor)


def _bytes_of(tensor: ir.TensorProtocol) -> memoryview:
    record = _record_of(tensor)
    if isinstance(tensor, ir.LazyTensor):  # Nothing holds its function to the type that it claims.
        return encode_replacement(record, tensor.numpy())
    data = memoryview(tensor.tobytes())
    if len(data) != record.nbytes:
        raise FormatError(
            f"Tensor {quote(record.name)} holds {len(data):,} bytes, but {record.type.name} of "
            f"shape {record.shape} takes {record.nbytes:,}."
        )
    return data


def _record_of(tensor: ir.TensorProtocol) -> Record:
    type_ = dtypes.from_code(tensor.dtype.value)
    return Record(tensor.name or "", type_, tuple(tensor.shape.numpy()), tensor.size)


def _identity(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns
