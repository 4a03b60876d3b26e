"""Tensors to which one graph gives one name."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import onnxfs
from tests.save.models import constant, listing, matrix, model_of, plain

ONES = np.ones((40, 40), np.float32)
WORDS = np.array(["a", "b"], object)


def with_twin(kind, twin, first=ONES):
    """`y = x + w`, where `w` is both `first` and `twin`."""
    add = helper.make_node("Add", ["x", "w"], ["y"])
    proto = model_of({"w": first}, [add], ["y"], [matrix("x")])
    graph = proto.graph
    if kind == "constant":
        graph.node.insert(0, constant("w", twin))
    elif kind == "typed":
        graph.initializer.append(
            helper.make_tensor("w", TensorProto.FLOAT, twin.shape, twin.ravel())
        )
    elif kind == "sparse":
        parts = map(numpy_helper.from_array, (twin.ravel(), np.arange(twin.size)), "wi")
        graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, twin.shape))
    else:
        graph.initializer.append(numpy_helper.from_array(twin, "w"))
    if kind == "subgraph":
        graph.ClearField("input")
        choose = helper.make_node("If", ["c"], ["z"], then_branch=graph, else_branch=graph)
        return model_of({"c": np.array(True)}, [choose], ["z"], [matrix("x")])
    return proto


KINDS = ["initializer", "typed", "constant", "subgraph"]
DIFFERENT = [
    *((kind, 2 * ONES) for kind in [*KINDS, "sparse"]),
    ("initializer", ONES.ravel()),
    ("initializer", ONES.view(np.int32)),
    ("initializer", ONES[:1, :1]),
]


@pytest.mark.parametrize("case", [*DIFFERENT, ("initializer", WORDS, WORDS[::-1])])
@pytest.mark.parametrize("embed", [False, True])
def test_different_values_are_not_saved(path, case, embed):
    with pytest.raises(onnxfs.FormatError, match="same name in one graph"):
        onnxfs.save(with_twin(*case), path, embed=embed)
    assert listing(path.parent) == []


@pytest.mark.parametrize("case", [*((kind, ONES) for kind in KINDS), ("initializer", WORDS, WORDS)])
def test_equal_values_are_saved(call, path, case):
    call(onnxfs.save, proto := with_twin(*case), path)
    assert plain(onnx.load(path)) == plain(proto)


def test_replacements_count(path):
    with pytest.raises(onnxfs.FormatError, match=r"'initializer\[0\]' and 'w'"):
        onnxfs.save(with_twin("initializer", ONES), path, replace={"w": 2 * ONES})
    onnxfs.save(with_twin("initializer", 2 * ONES), path, replace={"w": ONES})
    assert plain(onnx.load(path)) == plain(with_twin("initializer", ONES))


@pytest.mark.native
@pytest.mark.parametrize("case", DIFFERENT)
def test_different_values_are_not_run(case):
    with pytest.raises(onnxfs.FormatError, match="same name in one graph"):
        onnxfs.open(with_twin(*case)).session()


@pytest.mark.native
@pytest.mark.parametrize("kind", ["initializer", "typed", "constant"])
def test_equal_values_are_run(kind):
    (result,) = onnxfs.open(with_twin(kind, ONES)).session().run(None, {"x": ONES})
    np.testing.assert_array_equal(result, 2 * ONES)
