"""Small graphs with the parts that a cut has to get right."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node

from tests.support.protos import make_model, tensors_from, value

WIDTH = 64
_random = np.random.default_rng(0)
WEIGHTS = {
    name: _random.standard_normal((WIDTH, WIDTH), np.float32)
    for name in ("first", "captured", "last", "constant")
}
X = _random.standard_normal((2, WIDTH), np.float32)
FEEDS = {"x": X, "flag": np.array(True)}
VALUES = {"a": X @ WEIGHTS["first"]}
VALUES["b"] = np.maximum(VALUES["a"], 0) @ WEIGHTS["constant"]
VALUES["c"] = -(VALUES["b"] @ WEIGHTS["captured"])
VALUES["y"] = VALUES["c"] @ WEIGHTS["last"]


def function(name, *nodes):
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("local", 1)]
    return helper.make_function("local", name, ["in"], ["out"], nodes, opsets)


def branch(*nodes):
    return helper.make_graph(nodes, "branch", [], [value(nodes[-1].output[0])])


def layered():
    """x -> a -> b -> c -> y, through a Constant, nested functions and a capturing subgraph."""
    constant = numpy_helper.from_array(WEIGHTS["constant"])
    nodes = [
        make_node("MatMul", ["x", "first"], ["a"], "one"),
        make_node("Outer", ["a"], ["positive"], "call", domain="local"),
        make_node("Constant", [], ["constant"], value=constant),
        make_node("MatMul", ["positive", "constant"], ["b"], "two"),
        make_node(
            "If",
            ["flag"],
            ["c"],
            "choice",
            then_branch=branch(
                make_node("MatMul", ["b", "captured"], ["inner"]),
                make_node("Negate", ["inner"], ["then"], domain="local"),
            ),
            else_branch=branch(make_node("Identity", ["b"], ["else"])),
        ),
        make_node("MatMul", ["c", "last"], ["y"], "three"),
        make_node("Split", ["y"], ["left", "right"], "halves", axis=1, num_outputs=2),
    ]
    functions = [
        function("Inner", make_node("Relu", ["in"], ["out"])),
        function("Outer", make_node("Inner", ["in"], ["out"], domain="local")),
        function("Negate", make_node("Neg", ["in"], ["out"])),
    ]
    inputs = [value("x", shape=["batch", WIDTH]), value("flag", TensorProto.BOOL, [])]
    stored = tensors_from({name: WEIGHTS[name] for name in ("first", "captured", "last")})
    outputs = [value("y", shape=["batch", WIDTH])]
    return make_model(nodes, inputs, outputs, stored, functions=functions)


def write(proto, folder, *, external=False):
    path = folder / "model.onnx"
    onnx.save(proto, path, save_as_external_data=external, location="model.onnx.data")
    return path


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-2)
