"""`load_weights` and models whose weights are Constant nodes."""

import warnings

import numpy as np
import onnx
import pytest

import onnxfs
from tests.io.remote.models import assert_same, weights
from tests.support.protos import make_model, tensors_from


@pytest.fixture(params=[False, True], ids=["single", "external"])
def path(request, tmp_path):
    nodes = [
        onnx.helper.make_node("Constant", [], [name], value=onnx.numpy_helper.from_array(array))
        for name, array in weights().items()
    ]
    nodes.append(onnx.helper.make_node("Constant", [], ["axes"], value_ints=[1, 2]))
    proto = make_model(nodes, tensors=tensors_from({"scale": np.ones(3)}))
    external = {"location": "m.data", "convert_attribute": True}
    onnx.save(proto, tmp_path / "m.onnx", save_as_external_data=request.param, **external)
    return tmp_path / "m.onnx"


def test_constants_come_in_the_same_pass(path, serve, call):
    site = serve(path.parent)
    for source in (path, site.url(path.name)):
        found = call(onnxfs.load_weights, source, constants=True)
        assert_same(found, {"scale": np.ones(3), **weights(), "axes": [1, 2]})
    size = sum(file.stat().st_size for file in path.parent.iterdir())
    assert sum(request.sent for request in site.requests) < size + 100
    assert len(site.requests) <= 3


def test_leaving_most_of_the_weights_out_is_said_unless_it_was_asked_for(path):
    with pytest.warns(UserWarning, match="constants=True"):
        assert list(onnxfs.load_weights(path)) == ["scale"]
    with warnings.catch_warnings(action="error"):
        assert list(onnxfs.load_weights(path, constants=False)) == ["scale"]
