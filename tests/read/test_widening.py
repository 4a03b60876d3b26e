import sys

import ml_dtypes
import numpy as np
import pytest
from onnx import helper, numpy_helper

import onnxfs
from onnxfs import read_widened, read_widened_async
from onnxfs._base import dtypes
from onnxfs._format.packing import from_array
from tests.support.protos import make_model
from tests.support.runtime import run_async


@pytest.fixture
def remove_ml_dtypes(monkeypatch):
    def remove():
        monkeypatch.setitem(sys.modules, "ml_dtypes", None)
        dtypes.to_numpy.cache_clear()

    return remove


def tensor_of(proto):
    return onnxfs.open(make_model(tensors=[proto]).SerializeToString()).tensors["w"]


@pytest.mark.parametrize("type_", dtypes.ML_TYPES, ids=lambda type_: type_.name)
def test_every_bit_pattern_without_ml_dtypes(type_, remove_ml_dtypes):
    patterns = np.arange(1 << type_.bits, dtype="u2" if type_.bits > 8 else "u1")
    array = np.tile(patterns, (3, 1)).view(getattr(ml_dtypes, type_.name))
    wide = {"u": np.uint8, "i": np.int8}.get(type_.name[0], np.float32)
    expected = array.astype(wide)
    proto = helper.make_tensor("w", 1, [0], [])
    proto.data_type, proto.dims[:] = type_.code, array.shape
    proto.raw_data = bytes(from_array(array, type_))
    tensor = tensor_of(proto)
    remove_ml_dtypes()

    for index in (..., (1, slice(1, None, 2)), (2, 3)):
        np.testing.assert_array_equal(read_widened(tensor, index), expected[index], strict=True)
    assert tensor.summary() == onnxfs.Summary.of(expected)
    with pytest.raises(onnxfs.MissingPackageError):
        tensor.numpy()


@pytest.mark.parametrize("name", ["bfloat16", "float8_e5m2", "int4"])
def test_typed_fields(name, remove_ml_dtypes):
    tensor = tensor_of(helper.make_tensor("w", dtypes.BY_NAME[name].code, [3], [-3, 0, 7]))
    remove_ml_dtypes()
    assert run_async(read_widened_async(tensor)).tolist() == [-3, 0, 7]


def test_other_types_come_as_they_are():
    array = np.float16([1, 2])
    tensor = tensor_of(numpy_helper.from_array(array, "w"))
    np.testing.assert_array_equal(read_widened(tensor), array, strict=True)
