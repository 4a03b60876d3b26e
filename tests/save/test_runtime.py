"""Saved models in ONNX Runtime, and models too large for protobuf."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper

import onnxfs
from tests.save.models import constant, listing, matrix, model_of, references
from tests.support.public_files import describe

WEIGHTS = dict(zip("ab", np.random.default_rng(0).random((2, 48, 48), np.float32), strict=True))
FEED = {"x": np.ones((2, 48), np.float32)}


def run(path, feed=FEED):
    return onnxruntime.InferenceSession(path).run(None, feed)[0]


@pytest.fixture
def prepacked(tmp_path):
    """A model that ONNX Runtime has written along with its prepacked weights."""
    nodes = [
        helper.make_node("MatMul", ["x", "a"], ["h"]),
        helper.make_node("MatMul", ["h", "b"], ["y"]),
    ]
    (tmp_path / "source").mkdir()
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(path := tmp_path / "source" / "packed.onnx")
    for key, value in {
        "optimized_model_external_initializers_file_name": "packed.bin",
        "optimized_model_external_initializers_min_size_in_bytes": "1024",
        "save_external_prepacked_constant_initializers": "1",
    }.items():
        options.add_session_config_entry(f"session.{key}", value)
    proto = model_of(WEIGHTS, nodes, ["y"], [matrix("x")])
    onnxruntime.InferenceSession(proto.SerializeToString(), options)
    return path


def blobs(path):
    """Each prepacked tensor's key, blob offset and blob."""
    found = {}
    for name, entries in references(path).items():
        if "prepacked_0" in entries:
            key, group = entries["prepacked_0"].split("|")
            offset, length, _ = map(int, group.split(";"))
            data = path.with_name(entries["location"]).read_bytes()
            found[name] = key, offset, data[offset : offset + length]
    return found


@pytest.mark.parametrize("shard_size", [None, 10_000])
def test_prepacked_blobs_move_with_their_tensors(prepacked, path, shard_size):
    before, expected = blobs(prepacked), run(prepacked)
    onnxfs.save(prepacked, path, align_threshold=1000, max_shard_size=shard_size)
    shutil.rmtree(prepacked.parent)
    assert set(blobs(path)) == {"a", "b"}
    for name, (key, offset, blob) in blobs(path).items():
        assert (key, blob) == before[name][::2]
        assert offset % 4096 == 0
    np.testing.assert_array_equal(run(path), expected)


@pytest.mark.parametrize(("embed", "kept"), [(False, {"b"}), (True, set())])
def test_blobs_go_when_their_tensor_is_replaced_or_embedded(prepacked, path, embed, kept):
    onnxfs.save(prepacked, path, replace={"a": 2 * WEIGHTS["a"]}, embed=embed)
    assert set(blobs(path)) == kept
    np.testing.assert_allclose(run(path), 2 * run(prepacked), rtol=1e-6)


def test_constants_run_from_functions_and_attributes_stay(path):
    body = [constant("w", WEIGHTS["a"]), helper.make_node("MatMul", ["in", "w"], ["out"])]
    function = helper.make_function(
        "local", "F", ["in"], ["out"], body, [helper.make_opsetid("", 21)]
    )
    one = helper.make_tensor("one", TensorProto.FLOAT, [1], [1])
    nodes = [
        constant("shape", np.array([2, 48])),
        helper.make_node("ConstantOfShape", ["shape"], ["x"], value=one),
        helper.make_node("F", ["x"], ["y"], domain="local"),
    ]
    proto = model_of({}, nodes, ["y"], functions=[function])
    assert len(onnxfs.save(proto, path, size_threshold=0)) == 2
    np.testing.assert_array_equal(run(path, {}), run(proto.SerializeToString(), {}))


@pytest.mark.parametrize("condition", [np.array(True), np.array([True]), np.array([[True]])])
@pytest.mark.parametrize("size_threshold", [0, 1024])
def test_a_constant_condition_runs(path, condition, size_threshold):
    def branch(name):
        nodes = [constant(name, WEIGHTS[name]), helper.make_node("MatMul", ["x", name], ["out"])]
        return helper.make_graph(nodes, name, [], [matrix("out")])

    choose = helper.make_node("If", ["c"], ["y"], then_branch=branch("a"), else_branch=branch("b"))
    proto = model_of({"c": condition}, [choose], ["y"], [matrix("x")])
    onnxfs.save(proto, path, size_threshold=size_threshold)
    np.testing.assert_array_equal(run(path), run(proto.SerializeToString()))


@pytest.mark.parametrize("order", [1, -1])
def test_a_constant_that_equals_a_bound_of_a_slice_runs(path, order):
    arrays = {"one": np.array([1]), "start": np.array([0]), "end": np.array([1])}
    nodes = [
        helper.make_node("Pow", ["x", "one"], ["power"]),
        helper.make_node("Slice", ["power", "start", "end"], ["y"]),
    ]
    proto = model_of(dict([*arrays.items()][::order]), nodes, ["y"], [matrix("x")])
    onnxfs.save(proto, path, size_threshold=0)
    np.testing.assert_array_equal(run(path), run(proto.SerializeToString()))


@pytest.mark.parametrize("name", ["minilm", "minilm-quantized", "kokoro", "kokoro-quantized"])
def test_real_models_pass_the_checker_and_map_without_a_copy(find_real_model, path, name):
    real = find_real_model(name)
    onnxfs.save(real.path, path)
    onnx.checker.check_model(path)
    loaded = onnx.load(path).graph.initializer
    assert {t.name: describe(onnx.numpy_helper.to_array(t)) for t in loaded} == real.expected
    with onnxfs.open(path) as model:
        external = [key for key, tensor in model.initializers.items() if tensor.location]
        first, second = (model.read(external, copy=False) for _ in range(2))
    assert all(np.shares_memory(first[key], second[key]) for key in external)
    shutil.rmtree(path.parent)


def test_a_real_model_gives_the_same_outputs(find_real_model, path):
    source = find_real_model("minilm-quantized").path
    onnxfs.save(source, path, size_threshold=0)
    feed = dict.fromkeys(("input_ids", "attention_mask", "token_type_ids"), np.ones((1, 4), int))
    np.testing.assert_array_equal(run(path, feed), run(source, feed))


@pytest.mark.parametrize("options", [{"embed": True}, {"size_threshold": 1 << 40}])
def test_a_model_file_over_2_gib_is_refused_before_writing(tmp_path, options):
    proto = model_of({})
    tensor = proto.graph.initializer.add(name="w", data_type=TensorProto.UINT8, dims=[1 << 31])
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="sparse")
    with Path(tmp_path, "sparse").open("wb") as file:
        file.truncate(1 << 31)
    with (
        onnxfs.open(proto, base=tmp_path) as model,
        pytest.raises(onnxfs.LimitError, match="2 GiB"),
    ):
        onnxfs.save(model, tmp_path / "new" / "model.onnx", **options)
    assert listing(tmp_path) == ["sparse"]
