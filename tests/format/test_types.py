"""Every data type, in every kind of storage."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import onnxfs
from tests.format.oracle import assert_same_array

CODES = [code for code in TensorProto.DataType.values() if code]
SHAPES = [(), (0, 3), (5,), (67, 63)]


def samples(code):
    """Arrays of each shape. The last is long enough to be stepped over, whatever its type."""
    dtype = helper.tensor_dtype_to_np_dtype(code)
    for shape in SHAPES:
        values = np.random.default_rng(code).integers(-100, 100, shape)
        if code == TensorProto.STRING:
            yield np.array([f"é{value}" for value in values.flat], object).reshape(shape)
        else:
            # Through onnx and back, which clears the spare bits of narrow elements.
            yield numpy_helper.to_array(numpy_helper.from_array(np.array(values).astype(dtype)))


def stored(name, code, array, storage, folder):
    if storage == "typed":
        return helper.make_tensor(name, code, array.shape, array.ravel(), raw=False)
    tensor = numpy_helper.from_array(array, name)
    if storage == "external":
        (folder / name).write_bytes(b"odd" + tensor.raw_data)
        onnx.external_data_helper.set_external_data(tensor, name, 3, len(tensor.raw_data))
        tensor.ClearField("raw_data")
    return tensor


@pytest.mark.parametrize("storage", ["raw", "typed", "external"])
def test_every_type(storage, tmp_path, serve):
    tensors = [
        stored(f"{code}-{index}", code, array, storage, tmp_path)
        for code in CODES
        if code != TensorProto.STRING or storage == "typed"
        for index, array in enumerate(samples(code))
    ]
    path = tmp_path / "model.onnx"
    path.write_bytes(
        helper.make_model(helper.make_graph([], "", [], [], tensors)).SerializeToString()
    )
    proto = onnx.load(path)
    streamed = onnxfs.load_weights(serve(tmp_path).url(path.name))
    with onnxfs.open(path) as model:
        assert model.verify() == []
        assert model.to_onnx().SerializeToString() == proto.SerializeToString()
        copied, mapped = model.read(), model.read(copy=False)
        for initializer in proto.graph.initializer:
            name, expected = initializer.name, numpy_helper.to_array(initializer)
            tensor = model.initializers[name]
            for arrays in (streamed, copied, mapped):
                assert_same_array(arrays[name], expected)
                assert arrays[name].flags.writeable == (arrays is not mapped)
                assert arrays[name].flags.aligned
            if expected.dtype != object:
                assert streamed[name].ctypes.data % 64 == copied[name].ctypes.data % 64 == 0
                assert tensor.dtype == expected.dtype.name
                assert tensor.tobytes() == numpy_helper.from_array(expected).raw_data
            if expected.ndim == 2:
                assert_same_array(tensor[3:9, ::-2], expected[3:9, ::-2])
