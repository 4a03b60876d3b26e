"""Opening, describing, reading and exporting."""

import numpy as np
import pytest

import onnxfs

NAMES = ["raw", "typed", "outside"]


def test_opening_and_describing_read_structure_only(path, call):
    with call(onnxfs.open, path) as model:
        opened = model.stats
        assert 0 < opened.bytes <= 4 * 4096
        assert list(model.initializers) == NAMES
        assert list(model.tensors) == ["node[0].value", *NAMES]
        assert model.inputs == [("x", "float32", ("batch", 1024, None), "tensor(float)")]
        assert model.outputs == [("y", None, None, "seq(tensor(float))")]
        assert (model.opsets, model.metadata) == ({"": 21}, {"key": "value"})
        assert (model.ir_version, model.producer) == (10, "maker 1.0")
        assert (model.files, model.operators) == (["m.data"], {"Constant": 1})
        outside = model.initializers["outside"]
        assert (outside.dtype, outside.shape, outside.nbytes) == ("float32", (256, 1024), 1 << 20)
        assert (outside.location, outside.offset) == ("m.data", 4096)
        assert model.stats == opened


def test_every_way_to_the_values(path, weight, call):
    with onnxfs.open(path) as model:
        for arrays in (call(model.read), call(onnxfs.load_weights, path)):
            assert list(arrays) == NAMES
            assert all(np.array_equal(array, weight) for array in arrays.values())
        assert list(call(model.read, ["outside", "node[0].value"])) == ["outside", "node[0].value"]
        for tensor in model.tensors.values():
            before = model.stats.bytes
            assert np.array_equal(call(tensor.numpy), weight)
            assert model.stats.bytes - before == weight.nbytes
            assert np.array_equal(np.asarray(tensor, np.float64), weight)
            assert call(tensor.tobytes) == weight.tobytes()


def test_a_wrong_name_suggests_the_right_one(path):
    with onnxfs.open(path) as model, pytest.raises(KeyError, match="Did you mean 'outside'"):
        model.read(["outsid"])


def test_a_closed_model_describes_but_does_not_read(path):
    with onnxfs.open(path) as model:
        pass
    assert model.initializers["raw"].shape == (256, 1024)
    for attempt in (model.read, model.verify, model.initializers["raw"].tobytes):
        with pytest.raises(ValueError, match="closed"):
            attempt()


def owner_size(array):
    while (owner := array.obj if isinstance(array, memoryview) else array.base) is not None:
        array = owner
    return array.nbytes


def test_arrays_are_the_callers_own(path, weight, serve):
    with onnxfs.open(path) as model:
        arrays = [*model.read().values(), *onnxfs.load_weights(path).values()]
        arrays += onnxfs.load_weights(serve(path.parent).url(path.name)).values()
        corner = model.initializers["raw"][:2, ::100]
    for file in path.parent.iterdir():
        with file.open("r+b") as stream:
            stream.write(bytes(file.stat().st_size))
    for array in arrays:
        assert np.array_equal(array, weight)
        array[:] = 0
    for array in (*arrays, corner):
        assert array.ctypes.data % 64 == 0
        assert owner_size(array) <= array.nbytes + 64


@pytest.mark.parametrize("index", [None, slice(3, 9), [1, 5]], ids=str)
def test_without_a_copy_arrays_are_read_only_and_outlive_the_model(path, weight, index):
    with onnxfs.open(path) as model:
        arrays = [tensor.numpy(index, copy=False) for tensor in model.tensors.values()]
    for array in arrays:
        assert (array.flags.writeable, array.flags.aligned) == (False, True)
        assert np.array_equal(array, weight if index is None else weight[index])


@pytest.mark.native
def test_without_a_copy_an_aligned_tensor_is_mapped(path):
    with onnxfs.open(path) as model:
        tensor, before = model.initializers["outside"], model.stats
        assert np.shares_memory(tensor.numpy(copy=False), tensor.numpy(3, copy=False))
        assert model.stats == before


@pytest.mark.needs_onnx
def test_to_onnx_with_weights_is_what_onnx_loads(path, call):
    import onnx

    with onnxfs.open(path) as model:
        assert call(model.to_onnx).SerializeToString() == onnx.load(path).SerializeToString()


@pytest.mark.needs_onnx
def test_to_onnx_without_weights_refers_to_them(path, weight, call):
    with onnxfs.open(path) as model:
        before = model.stats.bytes
        proto = call(model.to_onnx, weights=False)
        assert model.stats.bytes - before < 4096
    assert proto.ByteSize() < 4096
    with onnxfs.open(proto, base=path.parent) as again:
        assert again.files == ["m.onnx", "m.data"]
        assert all(np.array_equal(array, weight) for array in again.read(again.tensors).values())


@pytest.mark.needs_onnx
def test_an_external_tensor_without_a_location_is_not_exported():
    import onnx

    lost = onnx.TensorProto(name="a", dims=[4], data_type=1, data_location=1)
    proto = onnx.ModelProto(graph={"initializer": [lost]})
    with pytest.raises(onnxfs.ContainmentError, match="'a'"):
        onnxfs.open(proto).to_onnx()


def test_verify_reports_a_damaged_signature():
    empty_graph, damaged_opset = b"\x3a\x00", b"\x42\x04\x0a\x7f\x10\x12"
    (problem,) = onnxfs.open(empty_graph + damaged_opset).verify()
    assert isinstance(problem, onnxfs.FormatError)
