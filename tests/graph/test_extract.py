import pickle
import sys

import numpy as np
import onnx
import onnx.utils
import pytest
from onnx.helper import make_node

import onnxfs
from tests.graph.models import FEEDS, VALUES, WEIGHTS, X, assert_close, layered, write
from tests.runtime import minilm
from tests.support import encoding
from tests.support.encoding import field
from tests.support.protos import make_model, tensors_from, value

FIRST_LAYER = "/encoder/layer.0/output/LayerNorm/Add_1_output_0"


@pytest.fixture(params=[False, True], ids=["single", "external"])
def path(request, tmp_path):
    return write(layered(), tmp_path, external=request.param)


@pytest.fixture
def no_onnx(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)


def run(model, feeds=FEEDS, **options):
    with model.session(**options) as session:
        return session.run(None, {value.name: feeds[value.name] for value in model.inputs})


def contents(proto):
    graph = proto.graph
    return {
        "nodes": [(node.op_type, *node.input, *node.output) for node in graph.node],
        "initializers": {
            t.name: onnx.numpy_helper.to_array(t).tobytes() for t in graph.initializer
        },
        "outputs": [output.name for output in graph.output],
        "functions": {function.name for function in proto.functions},
    }


@pytest.mark.parametrize(
    ("output", "inputs", "initializers", "functions"),
    [
        ("a", ["x"], ["first"], []),
        ("b", ["x"], ["first"], ["Inner", "Outer"]),
        ("c", ["x", "flag"], ["first", "captured"], ["Inner", "Outer", "Negate"]),
    ],
)
def test_it_keeps_what_is_needed(call, path, output, inputs, initializers, functions):
    with onnxfs.open(path) as model:
        before = model.stats
        part = call(model.extract, outputs=[output])
        assert part.stats == before
    assert [value.name for value in part.inputs] == inputs
    assert list(part.initializers) == initializers
    proto = call(part.to_onnx)
    onnx.checker.check_model(proto, full_check=True)
    assert [function.name for function in proto.functions] == functions
    assert_close(run(part)[0], VALUES[output])


def test_untyped_outputs_run_without_onnx(path, no_onnx):
    part = onnxfs.open(path).extract(outputs=["c", "a", "last", "x"])
    assert [value.dtype for value in part.outputs] == [None, None, "float32", "float32"]
    for pair in zip(run(part), [VALUES["c"], VALUES["a"], WEIGHTS["last"], X], strict=True):
        assert_close(*pair)


def test_inner_values_as_inputs(path):
    part = onnxfs.open(path).extract(outputs=["y"], inputs=["c", "last"])
    assert [(v.name, v.dtype) for v in part.inputs] == [("c", "float32"), ("last", "float32")]
    assert (len(part.nodes), len(part.tensors), part.files) == (1, 0, [])
    assert_close(run(part, VALUES | WEIGHTS)[0], VALUES["y"])


def test_an_input_of_unknown_type(path, no_onnx):
    model = onnxfs.open(path)
    with pytest.raises(onnxfs.FeedError, match=r"inputs=\{'c': 'float32'\}"):
        model.extract(outputs=["y"], inputs=["c"])
    with pytest.raises(onnxfs.FeedError, match="is no type"):
        model.extract(outputs=["y"], inputs={"c": "flaot"})
    for given, shape in ((np.float32, None), (("float32", ["n", None]), ("n", None))):
        part = model.extract(outputs=["y"], inputs={"c": given})
        assert part.inputs[0].shape == shape
        assert_close(run(part, VALUES)[0], VALUES["y"])


@pytest.mark.parametrize(
    ("outputs", "inputs", "error", "message"),
    [
        (["postive"], None, KeyError, "Did you mean 'positive'"),
        (["y"], ["flags"], KeyError, "Did you mean 'flag'"),
        (["inner"], None, KeyError, "no value 'inner'"),
        ([], None, ValueError, "names no value"),
        (["y"], ["b"], onnxfs.FeedError, "leaves 'flag' unfed"),
        (["y"], [], onnxfs.FeedError, "leaves 'x', 'flag' unfed"),
        (["right"], ["y", "left"], onnxfs.FeedError, "'left' cannot be an input .* 'right'"),
    ],
)
def test_refusals(outputs, inputs, error, message):
    with pytest.raises(error, match=message):
        onnxfs.open(layered()).extract(outputs=outputs, inputs=inputs)


def test_a_value_that_nothing_defines():
    model = onnxfs.open(make_model([make_node("Relu", ["ghost"], ["y"])]))
    with pytest.raises(onnxfs.FormatError, match="nothing in it defines 'ghost'"):
        model.extract(outputs=["y"])


def test_an_initializer_that_is_an_input_stays_one():
    tensors = tensors_from({"w": X, "unused": X})
    inputs = [value(name, shape=X.shape) for name in ("x", "w", "unused")]
    proto = make_model([make_node("Add", ["x", "w"], ["y"])], inputs, [], tensors)
    part = onnxfs.open(proto).extract(outputs=["y"], inputs=["x"]).to_onnx()
    assert [value.name for value in part.graph.input] == ["x", "w"]


def test_a_name_that_is_not_utf8(no_onnx, tmp_path):
    model = onnxfs.open(encoding.model(field(1, field(2, b"\xffy"), field(4, "Odd"))))
    onnxfs.save(model.extract(outputs=model.nodes[0].outputs), tmp_path / "part.onnx")
    assert (tmp_path / "part.onnx").read_bytes().count(b"\xffy") == 2


def test_it_is_an_ordinary_model(path):
    part = onnxfs.open(path).extract(outputs=["c"]).extract(outputs=["b", "a"])
    assert set(part.tensors) == {"node[2].value", "first"}
    assert part.operators == {
        "MatMul": 2,
        "local.Outer": 1,
        "Constant": 1,
        "local.Inner": 1,
        "Relu": 1,
    }
    assert part.verify() == []
    unloaded = onnxfs.open(part.to_onnx(weights=False), base=path.parent)
    for other in (part, pickle.loads(pickle.dumps(part)), unloaded):
        assert_close(other.read(["constant"])["constant"], WEIGHTS["constant"])
        assert_close(run(other)[0], VALUES["b"])
    assert_close(run(part, lazy=True)[1], VALUES["a"])


def test_saving_beside_and_over_the_original(call, path):
    before = {file: file.read_bytes() for file in path.parent.iterdir()}
    model = onnxfs.open(path)
    part = model.extract(outputs=["b"])
    call(onnxfs.save, part, path.with_name("part.onnx"))
    for name in model.files:
        with pytest.raises(FileExistsError):
            onnxfs.save(part, path.with_name(name))
    assert {file: file.read_bytes() for file in before} == before
    call(onnxfs.save, part, path)
    for saved in (path, path.with_name("part.onnx")):
        assert contents(onnx.load(saved)) == contents(part.to_onnx())
    assert_close(model.initializers["last"].numpy(), WEIGHTS["last"])


def test_it_reads_the_pinned_version(path):
    part = onnxfs.open(path).extract(outputs=["a"])
    for file in path.parent.iterdir():
        file.write_bytes(bytes(100))
    with pytest.raises(onnxfs.SourceChangedError):
        part.read()


def test_closing_a_part_leaves_the_original_open(path):
    model = onnxfs.open(path)
    model.extract(outputs=["a"]).close()
    assert len(model.read()) == 3
    model.close()
    with pytest.raises(ValueError, match="closed"):
        model.extract(outputs=["a"])


def assert_as_onnx(path, model, inputs, outputs, folder):
    onnx.utils.extract_model(path, folder / "oracle.onnx", inputs, outputs, check_model=False)
    part = model.extract(outputs=outputs, inputs=inputs)
    assert contents(part.to_onnx()) == contents(onnx.load(folder / "oracle.onnx")), path


def test_the_corpus_against_onnx(corpus, tmp_path):
    compared = 0
    for path in sorted(corpus.glob("*/*/model.onnx"))[::8]:
        with onnxfs.open(path) as model:
            # onnx does not follow what a subgraph captures.
            if any(op in model.operators for op in ("If", "Loop", "Scan", "SequenceMap")):
                continue
            inferred = onnx.shape_inference.infer_shapes(onnx.load(path)).graph
            typed = [*inferred.value_info, *inferred.output]
            inputs = [value.name for value in model.inputs]
            assert_as_onnx(path, model, inputs, [typed[len(typed) // 2].name], tmp_path)
            compared += 1
    assert compared > 150


@pytest.mark.native
def test_a_real_model_against_onnx(find_real_model, tmp_path):
    path = find_real_model("minilm-quantized").path
    with onnxfs.open(path) as model:
        assert_as_onnx(
            path, model, [FIRST_LAYER, "attention_mask"], ["last_hidden_state"], tmp_path
        )


def test_the_first_layer_from_a_url(find_real_model, serve, no_onnx):
    path = find_real_model("minilm").path
    with onnxfs.open(serve(path.parent).url(path.name)) as model:
        before = model.stats
        part = model.extract(outputs=[FIRST_LAYER])
        assert model.stats == before
        (hidden,) = run(part, minilm.FEEDS)
        assert part.stats.bytes > 54e6
        assert part.stats.bytes - before.bytes < 56e6
    assert hidden.shape == (1, 7, 384)


def test_a_quantization_annotation_keeps_its_parameters():
    nodes = [make_node("Neg", ["x"], ["a"]), make_node("Neg", ["a"], ["y"])]
    scales = tensors_from({"a_scale": np.float32([2]), "y_scale": np.float32([3])})
    proto = make_model(nodes, [value("x")], [value("y")], scales)
    for name in "ay":
        annotation = proto.graph.quantization_annotation.add(tensor_name=name)
        annotation.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value=f"{name}_scale")
    graph = onnxfs.open(proto).extract(outputs=["a"]).to_onnx().graph
    assert [annotation.tensor_name for annotation in graph.quantization_annotation] == ["a"]
    assert [tensor.name for tensor in graph.initializer] == ["a_scale"]


@pytest.mark.parametrize("given", [(None, [2, 64]), ("float32", "batch")], ids=str)
def test_a_stated_type_is_never_guessed_at(given):
    with pytest.raises(onnxfs.FeedError, match="is no type"):
        onnxfs.open(layered()).extract(outputs=["y"], inputs={"c": given})
