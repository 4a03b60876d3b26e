"""Small runnable models, each with its feeds and the outputs that numpy computes."""

from typing import NamedTuple

import ml_dtypes
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.external_data_helper import set_external_data

from tests.support.protos import make_model, tensors_in, value

node, tensor = helper.make_node, numpy_helper.from_array
RANDOM = np.random.default_rng(0)
X, A, B = (RANDOM.normal(size=(32, 32)).astype(np.float32) for _ in range(3))


class Case(NamedTuple):
    model: onnx.ModelProto
    feeds: dict
    expected: np.ndarray


def model_of(nodes, initializers=(), *, inputs=None, outputs=None, functions=(), sparse=()):
    inputs = [value("x", shape=["rows", 32])] if inputs is None else inputs
    outputs = outputs or [value("y")]
    return make_model(nodes, inputs, outputs, initializers, sparse=sparse, functions=functions)


def identity(code, shape=None):
    ends = {"inputs": [value("x", code, shape)], "outputs": [value("y", code, shape)]}
    return model_of([node("Identity", ["x"], ["y"])], **ends)


def plain():
    nodes = [node("MatMul", ["x", "a"], ["t"]), node("Add", ["t", "b"], ["y"])]
    return Case(model_of(nodes, [tensor(A, "a"), tensor(B, "b")]), {"x": X}, X @ A + B)


def constant():
    nodes = [node("Constant", [], ["a"], value=tensor(A)), node("Add", ["x", "a"], ["y"])]
    return Case(model_of(nodes), {"x": X}, X + A)


def folded():
    nodes = [node("Mul", ["a", "b"], ["t"]), node("Add", ["x", "t"], ["y"])]
    return Case(model_of(nodes, [tensor(A, "a"), tensor(B, "b")]), {"x": X}, X + A * B)


def subgraphs():
    """Each branch has a weight of the same name, and uses one of the main graph."""

    def branch(weight):
        nodes = [node("Add", ["x", "w"], ["t"]), node("Mul", ["t", "outer"], ["z"])]
        return helper.make_graph(nodes, "branch", [], [value("z")], [tensor(weight, "w")])

    choice = node("If", ["c"], ["y"], then_branch=branch(A), else_branch=branch(B))
    inputs = [value("x"), value("c", TensorProto.BOOL, [])]
    model = model_of([choice], [tensor(A, "outer")], inputs=inputs)
    return Case(model, {"x": X, "c": np.array(False)}, (X + B) * A)


def function():
    body = [node("Constant", [], ["a"], value=tensor(A)), node("Add", ["i", "a"], ["o"])]
    shift = helper.make_function(
        "local", "Shift", ["i"], ["o"], body, [helper.make_opsetid("", 21)]
    )
    model = model_of([node("Shift", ["x"], ["y"], domain="local")], functions=[shift])
    return Case(model, {"x": X}, X + A)


def sparse():
    indices = np.flatnonzero(A > 0).astype(np.int64)
    weight = helper.make_sparse_tensor(tensor(A.flat[indices], "a"), tensor(indices), A.shape)
    model = model_of([node("Add", ["x", "a"], ["y"])], sparse=[weight])
    return Case(model, {"x": X}, X + np.maximum(A, 0))


def four_bit():
    levels = np.random.default_rng(1).integers(-8, 8, (32, 129))
    nodes = [node("DequantizeLinear", ["q", "scale"], ["w"]), node("Gather", ["w", "x"], ["y"])]
    weights = [tensor(levels.astype(ml_dtypes.int4), "q"), tensor(np.float32(0.25), "scale")]
    model = model_of(nodes, weights, inputs=[value("x", TensorProto.INT64)])
    return Case(model, {"x": np.array([31, 0], np.int64)}, levels[[31, 0]] / 4)


def shape_input():
    model = model_of([node("Reshape", ["x", "to"], ["y"])], [tensor(np.int64([8, -1]), "to")])
    return Case(model, {"x": X}, X.reshape(8, -1))


def long_vector():
    vector = np.arange(1 << 15, dtype=np.float32)
    inputs = [value("x", TensorProto.INT64)]
    model = model_of([node("Gather", ["v", "x"], ["y"])], [tensor(vector, "v")], inputs=inputs)
    return Case(model, {"x": np.int64([5, 30000])}, np.float32([5, 30000]))


def typed_fields():
    halves = helper.make_tensor("h", TensorProto.FLOAT16, A.shape, A.astype(np.float16))
    floats = helper.make_tensor("b", TensorProto.FLOAT, B.shape, B)
    nodes = [node("Cast", ["h"], ["a"], to=1), node("Sum", ["x", "a", "b"], ["y"])]
    return Case(model_of(nodes, [halves, floats]), {"x": X}, X + A.astype(np.float16) + B)


def weight_as_output():
    return Case(model_of([], [tensor(A, "y")], inputs=[]), {}, A)


CASES = [
    *(plain, constant, folded, subgraphs, function, sparse, four_bit),
    *(shape_input, long_vector, typed_fields, weight_as_output),
]


def write(model, directory, *, start=None, location="weights.bin", **keys):
    """Save as `model.onnx`. With `start`, every raw tensor goes to a data file from there on."""
    if start is not None:
        with (directory / "weights.bin").open("wb") as data:
            data.seek(start)
            for each in filter(lambda each: each.raw_data, tensors_in(model).values()):
                set_external_data(each, location, data.tell(), len(each.raw_data))
                for key, text in keys.items():
                    each.external_data.add(key=key, value=text)
                data.write(each.raw_data)
                each.ClearField("raw_data")
    path = directory / "model.onnx"
    path.write_bytes(model.SerializeToString())
    return path


def check(session, case):
    (actual,) = session.run(None, case.feeds)
    np.testing.assert_allclose(actual, case.expected, atol=1e-4)


def accumulator():
    """`seen` gains `x` as a row, and `y` is its sum plus `before`. `x` is an output too."""
    nodes = [
        node("Concat", ["past", "x"], ["seen"], axis=0),
        node("ReduceSum", ["seen"], ["total"], keepdims=0),
        node("Add", ["total", "before"], ["y"]),
    ]
    inputs = [value(name, shape=[f"{name}_rows", "width"]) for name in ("past", "x", "before")]
    return model_of(nodes, inputs=inputs, outputs=[value("y"), value("seen"), inputs[1]])
