"""ONNX's own backend test data reads as onnx reads it."""

import onnx

import onnxfs
from tests.format.oracle import assert_agrees, assert_same_array
from tests.support.encoding import model_of


def test_every_model(corpus):
    paths = list(corpus.rglob("*.onnx"))
    assert len(paths) > 1900
    for path in paths:
        assert_agrees(path.read_bytes())


def test_every_recorded_tensor(corpus):
    """Some recordings are sequences or optionals, which as tensors must fail cleanly."""
    recordings = {path.read_bytes() for path in corpus.rglob("*.pb")}
    assert len(recordings) > 2000
    for recording in recordings:
        assert_agrees(model_of(recording))


def test_external_data(mnist_external):
    proto = onnx.load(mnist_external)
    with onnxfs.open(mnist_external) as model:
        assert model.to_onnx() == proto
        for tensor in proto.graph.initializer:
            expected = onnx.numpy_helper.to_array(tensor)
            assert_same_array(model.initializers[tensor.name].numpy(), expected)
