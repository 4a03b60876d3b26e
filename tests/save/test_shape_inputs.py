"""Which tensors stay inside the model file."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import onnxfs
from tests.save.models import constant, matrix, model_of, plain, references

node = helper.make_node
DATA = np.ones((2, 3), np.float32)
SHAPE = np.array([3, 2], np.int64)


def external_keys(proto, path):
    onnxfs.save(proto, path, size_threshold=0)
    saved = onnx.load(path, load_external_data=False)
    onnx.shape_inference.infer_shapes(saved, strict_mode=True, data_prop=True)
    assert plain(onnx.load(path)) == plain(proto)
    with onnxfs.open(path) as model:
        return {key for key, tensor in model.tensors.items() if tensor.location}


def branch(nodes, **initializers):
    tensors = [numpy_helper.from_array(array, name) for name, array in initializers.items()]
    return helper.make_graph(nodes, "branch", [], [matrix("out")], tensors)


def function(name, inputs, nodes):
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("local", 1)]
    return helper.make_function("local", name, inputs, ["out"], nodes, opsets)


def test_size_does_not_matter(path):
    parts = [f"y{index}" for index in range(200)]
    arrays = {"x": np.ones((200, 2), np.float32), "split": np.ones(200, np.int64)}
    assert external_keys(model_of(arrays, [node("Split", ["x", "split"], parts)]), path) == {"x"}


def test_names_resolve_by_scope(path):
    reads = branch([node("Tile", ["x", "outer"], ["r"]), node("Reshape", ["x", "own"], ["out"])])
    reads.initializer.append(numpy_helper.from_array(SHAPE, "own"))
    adds = branch([node("Transpose", ["own"], ["out"])], own=DATA)
    nodes = [
        constant("outer", SHAPE),
        node("If", ["if"], ["y"], then_branch=reads, else_branch=adds),
    ]
    proto = model_of({"x": DATA, "if": np.array(True)}, nodes)
    assert external_keys(proto, path) == {"x", "node[1].else_branch.initializer[0]"}


def test_arguments_are_followed_through_calls_and_identities(path):
    functions = [
        function("Outer", ["s", "d"], [node("Inner", ["d", "s"], ["out"], domain="local")]),
        function("Inner", ["a", "b"], [node("Reshape", ["a", "b"], ["out"])]),
    ]
    nodes = [
        node("Identity", ["shape"], ["same"]),
        node("Outer", ["same", "x"], ["y"], domain="local"),
    ]
    proto = model_of({"x": DATA, "shape": SHAPE}, nodes, functions=functions)
    assert external_keys(proto, path) == {"x"}


def test_what_onnx_would_not_load_stays(path):
    inner = branch([node("Neg", ["w"], ["out"])], w=DATA)
    body = [node("If", ["c"], ["out"], then_branch=inner, else_branch=inner)]
    proto = model_of({"words": np.array(["a"], object)}, functions=[function("F", ["c"], body)])
    values, indices = numpy_helper.from_array(DATA[0], "v"), numpy_helper.from_array(np.arange(3))
    proto.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [9]))
    proto.training_info.add().algorithm.CopyFrom(inner)
    assert external_keys(proto, path) == set()


def with_constant_inputs(model_path):
    """A corpus model, with the inputs of its test case as initializers."""
    proto = onnx.load(model_path)
    known = {tensor.name for tensor in proto.graph.initializer}
    inputs = [value for value in proto.graph.input if value.name not in known]
    for index, value in enumerate(inputs):
        file = model_path.parent / "test_data_set_0" / f"input_{index}.pb"
        if value.type.HasField("tensor_type") and file.exists():
            proto.graph.initializer.append(onnx.load_tensor(file))
            proto.graph.initializer[-1].name = value.name
    return proto


def inferred(proto):
    try:
        graph = onnx.shape_inference.infer_shapes(proto, strict_mode=True, data_prop=True).graph
    except onnx.shape_inference.InferenceError as error:
        return str(error)
    return [*graph.value_info, *graph.output]


@pytest.mark.native
def test_the_corpus_round_trips_and_infers_the_same_shapes(corpus, tmp_path):
    models = sorted(corpus.rglob("*.onnx"))
    externalised = 0
    for model_path in models:
        proto = with_constant_inputs(model_path)
        files = onnxfs.save(proto, path := tmp_path / "model.onnx", size_threshold=0)
        assert inferred(onnx.load(path, load_external_data=False)) == inferred(proto), model_path
        assert plain(onnx.load(path)) == plain(proto), model_path
        onnx.checker.check_model(path)
        externalised += bool(references(path))
        for file in files:
            (tmp_path / file).unlink()
    assert externalised > 0.8 * len(models) > 1000
