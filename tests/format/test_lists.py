"""Attributes of many short values, which opening holds without looking at them."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

import onnxfs
from tests.support.protos import make_model, tensors_from


def test_a_tree_ensemble_and_the_tensors_around_it_survive():
    lists = {"floats": [0.5] * 3000, "ints": list(range(-5, 3000)), "modes": ["LEAF"] * 3000}
    values = np.arange(1000, dtype=np.float32)
    node = helper.make_node("Trees", [], ["y"], domain="x", **lists)
    # No exporter mixes the two, but a tensor must not be able to hide behind a list.
    node.attribute[0].tensors.append(numpy_helper.from_array(values))
    proto = make_model([node], tensors=tensors_from({"w": values}))
    with onnxfs.open(proto.SerializeToString()) as model:
        assert list(model.tensors) == ["node[0].floats[0]", "w"]
        assert all(np.array_equal(array, values) for array in model.read(model.tensors).values())
        assert model.to_onnx() == onnx.load_from_string(proto.SerializeToString())
