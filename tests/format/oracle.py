"""Holds onnxfs against `onnx` on any bytes at all."""

from contextlib import suppress
from math import prod

import numpy as np
import onnx
from google.protobuf.message import DecodeError

import onnxfs
from onnxfs._base.dtypes import from_code
from tests.support.protos import tensors_in

_ATTRIBUTES = ("inputs", "outputs", "opsets", "metadata", "ir_version", "producer", "operators")
_LARGEST = 1 << 24


def parse(data):
    """The model, or None if onnx refuses the bytes or finds no graph in them."""
    try:
        proto = onnx.ModelProto.FromString(data)
    except DecodeError:
        return None
    return proto if proto.HasField("graph") else None


def path_of(entry):
    return tuple((site.field, site.item) for site in entry.site.lineage())


def assert_same_array(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype == object:
        assert actual.tolist() == expected.tolist()
    else:
        assert actual.tobytes() == expected.tobytes()


def assert_agrees(data):
    """What onnx reads, we read the same. Anything else gives a value or an `onnxfs.Error`."""
    proto = parse(data)
    if proto is None:
        _exercise(data)
        return
    with suppress(onnxfs.LimitError), onnxfs.open(data) as model:
        _assert_same_signature(model, proto)
        expected = tensors_in(proto)
        keys = {path_of(entry): entry.key for entry in model._catalog.entries}
        assert keys.keys() == expected.keys()
        unreadable = sum(not _reads_alike(model.tensors[keys[at]], expected[at]) for at in keys)
        assert len(model.verify()) <= unreadable
        if not any(map(onnx.external_data_helper.uses_external_data, expected.values())):
            exported = model.to_onnx()
            if exported.SerializeToString() != proto.SerializeToString():
                assert _without_dead_values(exported) == _without_dead_values(proto)


def _exercise(data):
    with suppress(onnxfs.Error), onnxfs.open(data) as model:
        for attribute in _ATTRIBUTES:
            with suppress(onnxfs.Error):
                getattr(model, attribute)
        assert all(isinstance(problem, onnxfs.Error) for problem in model.verify())
        for tensor in model.tensors.values():
            for read in (tensor.numpy, tensor.tobytes):
                with suppress(onnxfs.Error):
                    read()
        model.to_onnx()


def _text(value):
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else value


def _assert_same_signature(model, proto):
    graph = proto.graph
    assert model.ir_version == proto.ir_version
    assert model.opsets == {_text(opset.domain): opset.version for opset in proto.opset_import}
    assert model.metadata == {_text(pair.key): _text(pair.value) for pair in proto.metadata_props}
    names = dict.fromkeys(_text(tensor.name) for tensor in graph.initializer)
    assert list(model.initializers) == list(names)
    inputs = [value for value in graph.input if _text(value.name) not in names]
    assert [value[:3] for value in model.inputs] == list(map(_describe, inputs))
    assert [value[:3] for value in model.outputs] == list(map(_describe, graph.output))


def _describe(value):
    case = value.type.WhichOneof("value")
    if case not in ("tensor_type", "sparse_tensor_type"):
        return _text(value.name), None, None
    type_ = getattr(value.type, case)
    cases = [(dim, dim.WhichOneof("value")) for dim in type_.shape.dim]
    shape = tuple(case and _text(getattr(dim, case)) for dim, case in cases)
    dtype = from_code(type_.elem_type).name
    return _text(value.name), dtype, shape if type_.HasField("shape") else None


def _reads_alike(tensor, proto):
    """Whether there is an array. If there is, it is the one that onnx gives."""
    assert (tensor.name, tensor.shape) == (_text(proto.name), tuple(proto.dims))
    assert (tensor.location is None) == (proto.data_location == onnx.TensorProto.DEFAULT)
    expected = _to_array(proto)
    try:
        actual = tensor.numpy()
    except onnxfs.Error:
        # onnx lets packed elements have bytes to spare. ONNX Runtime does not, and nor do we.
        assert expected is None or 0 < from_code(proto.data_type).bits < 8
        return False
    assert expected is not None
    if proto.float_data and expected.dtype.kind in "fc":
        # On its way through a Python float, a signalling NaN turns quiet.
        actual, expected = (np.nan_to_num(array) for array in (actual, expected))
    assert_same_array(actual, expected)
    return True


def _to_array(proto):
    if proto.data_location or min(proto.dims, default=0) < 0 or prod(proto.dims) > _LARGEST:
        return None
    with suppress(ValueError, TypeError, KeyError):
        return onnx.numpy_helper.to_array(proto)
    return None


def clear_storage(tensor):
    typed = [name for name in tensor.DESCRIPTOR.fields_by_name if name.endswith("_data")]
    for name in (*typed, "data_location"):
        tensor.ClearField(name)
    tensor.DiscardUnknownFields()


def _without_dead_values(proto):
    """An export leaves out the storage fields that a long `raw_data` overrides."""
    for tensor in tensors_in(proto).values():
        if values := tensor.raw_data:
            clear_storage(tensor)
            tensor.raw_data = values
    return proto.SerializeToString()
