"""A proto from `to_onnx(weights=False)` reads the files that it was made from, or raises."""

import copy
import pickle

import numpy as np
import onnx
import pytest

import onnxfs
from tests.io.remote.models import assert_same, publish, weights
from tests.support.protos import make_model

A, B = weights(0), weights(1)


@pytest.fixture(params=[None, "model.data"], ids=["single", "external"])
def location(request):
    return request.param


def unloaded(source, **options):
    with onnxfs.open(source, **options) as model:
        proto = model.to_onnx(weights=False)
    proto.doc_string = "Edited."
    return proto


def save(proto, path, *, base, **options):
    with onnxfs.open(proto, base=base) as model:
        onnxfs.save(model, path, **options)


@pytest.mark.parametrize("embed", [True, False])
def test_saving_twice_over_the_model_keeps_its_weights(location, embed, tmp_path):
    publish(tmp_path, A, location and "model.onnx.data")
    path = tmp_path / "model.onnx"
    proto = unloaded(path)
    save(proto, path, base=tmp_path, embed=embed)
    with pytest.raises((onnxfs.SourceChangedError, onnxfs.MissingDataError)):
        save(proto, path, base=tmp_path, embed=embed)
    assert_same(onnxfs.load_weights(path), A)
    assert b"onnxfs" not in path.read_bytes()


@pytest.mark.parametrize(
    "carry",
    [copy.deepcopy, lambda p: pickle.loads(pickle.dumps(p)), lambda p: p.SerializeToString()],
)
def test_another_model_of_that_name_is_refused(location, carry, tmp_path):
    publish(tmp_path / "tuned", A, location)
    publish(tmp_path, B, location)
    proto = carry(unloaded(tmp_path / "tuned/model.onnx"))
    with onnxfs.open(proto, base=tmp_path) as model:
        assert {type(problem) for problem in model.verify()} == {onnxfs.SourceChangedError}
        with pytest.raises(onnxfs.SourceChangedError, match="to_onnx"):
            model.initializers["table"][0]
    (tmp_path / "tuned").rename(tmp_path / "moved")
    assert_same(onnxfs.load_weights(proto, base=tmp_path / "moved"), A)


def test_references_to_a_url_are_to_its_version(location, tmp_path, serve):
    publish(tmp_path, A, location)
    site = serve(tmp_path)
    proto = unloaded(site.url("model.onnx"))
    assert_same(onnxfs.load_weights(proto, base=site.url("")), A)
    publish(tmp_path, B, location)
    with pytest.raises(onnxfs.SourceChangedError):
        onnxfs.load_weights(proto, base=site.url(""))


def test_references_to_bytes_are_to_their_content(tmp_path):
    publish(tmp_path, A)
    proto = unloaded((tmp_path / "model.onnx").read_bytes())
    assert_same(onnxfs.load_weights(proto, base=tmp_path), A)
    publish(tmp_path, B)
    with pytest.raises(onnxfs.SourceChangedError):
        onnxfs.load_weights(proto, base=tmp_path)


@pytest.mark.parametrize("options", [{}, {"save_as_external_data": True}])
@pytest.mark.parametrize("name", ["model.onnx", "other.onnx"])
def test_onnx_save_fails_before_it_writes(name, options, tmp_path):
    publish(tmp_path, A)
    proto = unloaded(tmp_path / "model.onnx")
    with pytest.raises(onnx.checker.ValidationError, match=r"onnxfs\.save"):
        onnx.save(proto, tmp_path / name, **options)
    assert list(tmp_path.iterdir()) == [tmp_path / "model.onnx"]
    assert_same(onnxfs.load_weights(tmp_path / "model.onnx"), A)


def test_tensors_that_onnx_save_overlooks_are_loaded(tmp_path):
    values = onnx.numpy_helper.from_array(np.ones(999, "f4"), "sparse")
    indices = onnx.numpy_helper.from_array(np.arange(999, dtype="i8"))
    original = make_model(sparse=[onnx.helper.make_sparse_tensor(values, indices, [999])])
    onnx.save(original, tmp_path / "model.onnx")
    assert unloaded(tmp_path / "model.onnx").graph == original.graph


def test_references_to_data_files_stay_plain_onnx(tmp_path):
    publish(tmp_path, A, "model.data")
    onnx.save(unloaded(tmp_path / "model.onnx"), tmp_path / "edited.onnx")
    publish(tmp_path, B, "model.data")
    assert_same(onnxfs.load_weights(tmp_path / "edited.onnx"), B)
    loaded = onnx.load(tmp_path / "edited.onnx").graph.initializer
    assert_same({t.name: onnx.numpy_helper.to_array(t) for t in loaded}, B)


def test_a_location_can_be_pointed_elsewhere(tmp_path):
    publish(tmp_path / "b", B, "model.data")
    publish(tmp_path, A, "model.data")
    proto = unloaded(tmp_path / "model.onnx")
    for tensor in proto.graph.initializer:
        tensor.external_data[0].value = "b/model.data"
    assert_same(onnxfs.load_weights(proto, base=tmp_path), B)


def test_absent_data_files_do_not_stop_it(tmp_path, serve):
    publish(tmp_path, A, "model.data")
    (tmp_path / "model.data").rename(tmp_path / "later")
    for source in (tmp_path / "model.onnx", serve(tmp_path).url("model.onnx")):
        assert_same(
            onnxfs.load_weights(unloaded(source), files={"model.data": tmp_path / "later"}), A
        )
