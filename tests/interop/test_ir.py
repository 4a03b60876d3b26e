"""To onnx-ir and back."""

import copy
import gc
from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir
import pytest
from onnx import helper, numpy_helper
from onnx_ir.passes import common

import onnxfs
from onnxfs._base import platform
from tests.docs.examples import blocks
from tests.save.models import constant, listing, model_of, plain, references, version, version_at
from tests.support.protos import tensors_in, value
from tests.support.public_files import described
from tests.support.resources import open_descriptors, with_peak_allocation
from tests.support.runtime import run_async


def ir_of(source, **options):
    with onnxfs.open(source, **options) as model:
        return model.to_ir()


def canonical(proto):
    """As onnx-ir itself writes a loaded model."""
    proto = onnx.load_from_string(plain(proto))
    for tensor in tensors_in(proto).values():
        if not tensor.name:
            tensor.ClearField("name")
    return plain(ir.to_proto(ir.from_proto(proto)))


def firsts(source):
    return {name: array.flat[0] for name, array in onnxfs.load_weights(source).items()}


def add(model, name, tensor):
    model.graph.register_initializer(ir.Value(name=name, const_value=tensor))


@pytest.fixture(params=[False, True], ids=["external", "embedded"])
def source(request, tmp_path):
    onnxfs.save(version(1), tmp_path / "model.onnx", embed=request.param)
    return tmp_path / "model.onnx"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "out" / "model.onnx"


def tensors_everywhere():
    numbers = iter(range(99))

    def weight():
        return np.full(500, next(numbers), "f")

    def branch(name):
        tensors = [numpy_helper.from_array(weight(), f"{name}.w")]
        return helper.make_graph([constant(name, weight())], name, [], [value(name)], tensors)

    listed = [numpy_helper.from_array(weight()) for _ in range(2)]
    nodes = [
        constant("c", weight()),
        helper.make_node("If", ["yes"], ["y"], then_branch=branch("a"), else_branch=branch("b")),
        helper.make_node("Own", [], ["z"], domain="own", tensors=listed, graphs=[branch("g")]),
    ]
    default = helper.make_attribute("default", numpy_helper.from_array(weight()))
    function = helper.make_function(
        "own", "F", [], ["k"], [constant("k", weight())], [], attribute_protos=[default]
    )
    noted = numpy_helper.from_array(weight(), "noted")
    noted.doc_string = "long " * 400
    noted.metadata_props.add(key="k", value="v")
    weights = {
        "noted": noted,
        "yes": np.array(True),
        "typed": helper.make_tensor("typed", onnx.TensorProto.INT64, [900], range(900)),
        "nibbles": helper.make_tensor("nibbles", onnx.TensorProto.INT4, [4001], [3] * 4001),
        "words": np.array(["word\0", "é"] * 400, object),
        "empty": np.ones((0, 2), "f"),
    }
    return model_of(weights, nodes, ["y"], functions=[function])


@pytest.mark.parametrize("stored", ["inline", "external"])
def test_tensors_anywhere_come_back(call, tmp_path, path, stored):
    proto, source = tensors_everywhere(), tmp_path / "model.onnx"
    onnx.save(proto, source) if stored == "inline" else onnxfs.save(proto, source)
    with onnxfs.open(source) as model:
        edited = call(model.to_ir)
    call(onnxfs.save, edited, path)
    saved = onnx.load(path)
    assert len(saved.graph.initializer[0].metadata_props) == 1
    assert plain(saved) == plain(ir.to_proto(edited))
    assert canonical(saved) == canonical(proto)


def test_the_backend_corpus(corpus):
    for source in sorted(corpus.rglob("model.onnx"))[::19]:
        with onnxfs.open(ir_of(source)) as model:
            assert plain(model.to_onnx()) == canonical(onnx.load(source)), source


@pytest.mark.parametrize("layout", ["single", "external"])
def test_passes_run_on_a_url_and_the_save_streams(find_real_model, serve, path, layout):
    real = find_real_model("minilm-quantized", layout)
    site = serve(real.directory)
    with onnxfs.open(site.url("model.onnx")) as model:
        site.reset()
        edited = model.to_ir()
    assert site.bytes_sent < 1 << 20
    common.TopologicalSortPass()(edited)
    common.ShapeInferencePass()(edited)
    site.reset()
    onnxfs.save(edited, path)
    assert len(site.requests) < 40
    assert described(onnxfs.load_weights(path)) == real.expected


def test_new_tensors_of_every_kind(call, source, path, tmp_path):
    edited, calls = ir_of(source), []

    def lazy(number, size):
        def make():
            calls.append(number)
            return ir.tensor(np.full(size, number, "f"))

        return ir.LazyTensor(make, ir.DataType.FLOAT, ir.Shape([size]))

    shared = ir.Tensor(np.full((40, 30), 4, "f").T, name="its own name")
    tensors = {"a": shared, "b": shared, "lazy": lazy(5, 1000), "tiny": lazy(6, 1)}
    tensors["proto"] = ir.from_proto(numpy_helper.from_array(np.full(999, 7, "f")))
    for number in (8, 9):
        (tmp_path / str(number)).mkdir()
        onnxfs.save(version(number), tmp_path / str(number) / "model.onnx")
        loaded = ir.load(tmp_path / str(number) / "model.onnx")
        tensors[f"external{number}"] = loaded.graph.initializers["w0"].const_value
    for name, tensor in tensors.items():
        add(edited, name, tensor)
    names = [tensor.name for tensor in tensors.values()]
    call(onnxfs.save, edited, path)
    assert list(firsts(path).values()) == [1, 2, 3, 4, 4, 5, 6, 7, 8, 9]
    assert sorted(calls) == [5, 6]
    assert [tensor.name for tensor in tensors.values()] == names
    assert all(edited.graph.initializers[name].const_value is tensors[name] for name in tensors)


def test_two_models_with_data_of_one_name_are_told_apart(source, path):
    onnxfs.save(version(7), path)
    edited = ir_of(source)
    add(edited, "other", ir_of(path).graph.initializers["w0"].const_value)
    onnxfs.save(edited, path)
    assert firsts(path) == {"w0": 1, "w1": 2, "w2": 3, "other": 7}


def test_lazy_tensors_are_made_one_at_a_time(path):
    onnxfs.save(model_of({f"w{index}": np.ones(1 << 18, "f") for index in range(24)}), path)
    edited = ir_of(path)
    for each in edited.graph.initializers.values():
        old = each.const_value
        each.const_value = ir.LazyTensor(lambda t=old: ir.tensor(-t.numpy()), old.dtype, old.shape)
    assert with_peak_allocation(onnxfs.save, edited, path)[1] < 8 << 20
    assert set(firsts(path).values()) == {-1}


def test_a_lazy_tensor_that_is_not_what_it_claims(source):
    edited = ir_of(source)
    wrong = ir.LazyTensor(lambda: ir.tensor([1, 2]), ir.DataType.DOUBLE, ir.Shape([2]))
    add(edited, "wrong", wrong)
    with pytest.raises(onnxfs.FormatError, match="int64"):
        onnxfs.save(edited, source)
    edited.graph.initializers["wrong"].const_value = None
    with pytest.raises(onnxfs.FormatError, match="const_value"):
        onnxfs.save(edited, source)
    assert version_at(source) == 1


def test_saving_beside_and_over_the_original(source):
    edited = ir_of(source)
    del edited.graph.initializers["w0"]
    onnxfs.save(edited, source.with_name("beside.onnx"))
    assert version_at(source) == 1
    for _ in range(2):
        onnxfs.save(edited, source)
        assert firsts(source) == firsts(source.with_name("beside.onnx")) == {"w1": 2, "w2": 3}
    assert len(listing(source.parent)) == 4


def test_data_that_the_original_reaches_through_base_is_not_taken(path, tmp_path):
    onnxfs.save(version(1), path)
    (source := tmp_path / "model.onnx").write_bytes(path.read_bytes())
    edited = ir_of(source, base=path.parent)
    del edited.graph.initializers["w0"]
    onnxfs.save(edited, path)
    assert onnxfs.load_weights(source, base=path.parent)["w0"][0] == 1
    assert firsts(path) == {"w1": 2, "w2": 3}


def test_external_tensors_whose_file_is_replaced_are_not_read_again(path):
    onnxfs.save(version(1), path)
    loaded = ir.load(path)
    del loaded.graph.initializers["w0"]
    onnxfs.save(loaded, path)
    with pytest.raises(onnxfs.SourceChangedError):
        onnxfs.save(loaded, path)
    assert firsts(path) == {"w1": 2, "w2": 3}


@pytest.mark.parametrize("data", [None, "model.onnx.data"])
def test_onnx_ir_saves_over_the_original(source, data):
    edited = ir_of(source)
    del edited.graph.initializers["w0"]
    ir.save(edited, source, external_data=data)
    assert firsts(source) == {"w1": 2, "w2": 3}


def test_onnx_cannot_save_references_into_the_original(tmp_path):
    onnx.save(version(1), source := tmp_path / "model.onnx")
    with onnxfs.open(ir_of(source)) as model, pytest.raises(onnx.checker.ValidationError):
        onnx.save(model.to_onnx(weights=False), source)
    assert version_at(source) == 1


def test_an_edit_without_the_data_keeps_its_references(tmp_path, path):
    source = tmp_path / "model.onnx"
    weights = {"outside": np.ones(1000, "f"), "inside": np.full(400, 2, "f")}
    onnxfs.save(model_of(weights), source, size_threshold=2000)
    data = (tmp_path / "model.onnx.data").rename(tmp_path / "elsewhere")
    edited = ir_of(source)
    add(edited, "new", ir.tensor(np.full(1000, 3, "f")))
    with pytest.raises(onnxfs.MissingDataError):
        onnxfs.save(edited, path)
    onnxfs.save(edited, path, keep_references=True)
    assert references(path) == references(source)
    data.rename(path.with_name("model.onnx.data"))
    assert firsts(path) == {"outside": 1, "inside": 2, "new": 3}


def test_tensors_outlive_the_model_and_then_release_its_files(source):
    gc.collect()
    before = open_descriptors()
    edited = ir_of(source)
    assert firsts(edited) == firsts(edited.clone()) == {"w0": 1, "w1": 2, "w2": 3}
    tensor = edited.graph.initializers["w1"].const_value
    assert run_async(tensor.numpy_async())[0] == copy.deepcopy(tensor).numpy()[0] == 2
    del edited, tensor
    gc.collect()
    assert open_descriptors() == before


def test_an_onnx_ir_that_overwrites_data_in_place_is_refused(monkeypatch):
    monkeypatch.setattr(ir, "__version__", "1.0.0")
    with pytest.raises(onnxfs.MissingPackageError, match="or later"):
        ir_of(version(1))


def sparse():
    values = numpy_helper.from_array(np.ones(1, "f"), "s")
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.zeros(1, "q")), [2])


LOSSES = {
    "sparse initializer": lambda m: m.graph.sparse_initializer.append(sparse()),
    "Sparse tensors": lambda m: m.graph.node.append(helper.make_node("C", [], ["c"], v=sparse())),
    "training": lambda m: m.training_info.add(),
    "does not know": lambda m: m.graph.MergeFromString(b"\xf8\x7f\x01"),
    "two initializers": lambda m: m.graph.initializer.append(m.graph.initializer[0]),
    "no name": lambda m: m.graph.initializer[0].ClearField("name"),
    "two functions": lambda m: m.functions.extend([onnx.FunctionProto(name="f")] * 2),
    "two metadata": lambda m: [m.metadata_props.add(key="k", value=text) for text in "ab"],
    "no type": lambda m: m.graph.node.add().attribute.add(name="a", i=1),
    "device": lambda m: m.configuration.add(name="c"),
    "annotation": lambda m: m.graph.quantization_annotation.add(tensor_name="nothing"),
    "Map types": lambda m: m.graph.input.add(name="m").type.map_type.SetInParent(),
}


@pytest.mark.parametrize("words", LOSSES)
def test_what_onnx_ir_would_drop_raises(words):
    LOSSES[words](proto := version(1))
    with pytest.raises(onnxfs.UnsupportedError, match=words):
        ir_of(proto)


def test_the_manuals_float16_recipe(find_real_model, path):
    page = Path(__file__).parents[2] / "docs" / "editing.md"
    recipe = blocks(page.read_text())[-1].partition("store_as_float16(edited")[0]
    exec(recipe, namespace := {"ir": ir})
    real = find_real_model("minilm")
    edited = ir_of(real.path)
    namespace["store_as_float16"](edited.graph)
    largest = max(each.const_value.nbytes for each in edited.graph.initializers.values())
    files, peak = with_peak_allocation(onnxfs.save, edited, path)
    assert peak < 3 * largest + (8 << 20)
    assert sum(Path(file).stat().st_size for file in files) < 0.51 * real.path.stat().st_size
    onnx.checker.check_model(path)


@pytest.mark.pyodide
def test_an_awaited_edit_of_a_url_never_blocks(tmp_path, path, serve, monkeypatch):
    onnxfs.save(version(1), tmp_path / "model.onnx")
    url = serve(tmp_path).url("model.onnx")

    async def edit():
        with monkeypatch.context() as patch:
            patch.setattr(platform, "can_suspend", lambda: False)
            with await onnxfs.open_async(url) as model:
                edited = await model.to_ir_async()
            tensor = edited.graph.initializers["w0"].const_value
            with pytest.raises(onnxfs.UnsupportedError, match="JSPI"):
                tensor.numpy()
            add(edited, "new", ir.tensor(-await tensor.numpy_async()))
            await onnxfs.save_async(edited, path, replace={"w1": np.negative})

    run_async(edit())
    assert firsts(path) == {"w0": 1, "w1": -2, "w2": 3, "new": -1}


def test_long_six_bit_tensors_come_back():
    if not hasattr(onnx.TensorProto, "FLOAT6E2M3"):
        pytest.skip("this onnx has no six-bit types")
    values = np.random.default_rng(0).bytes(3000)
    proto = version(1)
    proto.graph.initializer.add(
        name="six", data_type=onnx.TensorProto.FLOAT6E2M3, dims=[4000], raw_data=values
    )
    assert onnxfs.open(ir_of(proto)).initializers["six"].tobytes() == values


def test_what_onnx_ir_cannot_write_is_refused_for_its_own_reason():
    edited = ir_of(version(1))
    edited.graph.append(ir.node("Custom", [], {"count": 1 << 70}))
    with pytest.raises(onnxfs.FormatError, match="out of range"):
        onnxfs.open(edited)


def test_tofile_with_a_write_that_returns_nothing():
    class Collector(list):
        def write(self, data):
            assert not self, "the same bytes again"
            self.append(bytes(data))

    tensor = ir_of(version(1)).graph.initializers["w0"].const_value
    tensor.tofile(written := Collector())
    assert written == [tensor.tobytes()]
