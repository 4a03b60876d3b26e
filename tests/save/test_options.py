"""Functions in `replace=`, `data_name=` and `keep_references=`."""

import errno
import shutil

import numpy as np
import onnx
import pytest

import onnxfs
from onnxfs._save.commit import Commit
from tests.save.models import constant, listing, model_of, references, version, version_at
from tests.support.resources import with_peak_allocation


@pytest.fixture
def source(tmp_path):
    (tmp_path / "in").mkdir()
    onnxfs.save(version(1), tmp_path / "in" / "model.onnx")
    return tmp_path / "in" / "model.onnx"


def firsts(path, **options):
    return [array.flat[0] for array in onnxfs.load_weights(path, **options).values()]


@pytest.mark.parametrize("options", [{}, {"embed": True}, {"size_threshold": 2000}])
def test_each_function_is_called_once(call, path, options):
    weights = {"a": np.ones(1000, "f"), "b": np.ones(300, "f"), "c": np.ones(2, "f")}
    weights |= {"empty": np.ones(0, "f"), "words": np.array(["a", "b"], object)}
    onnxfs.save(model_of(weights), path)
    seen = []

    def double(old):
        seen.append(old.shape)
        return old + old

    call(onnxfs.save, path, path, replace=dict.fromkeys(weights, double), **options)
    assert sorted(seen) == sorted(array.shape for array in weights.values())
    for tensor in onnx.load(path).graph.initializer:
        old = weights[tensor.name]
        np.testing.assert_array_equal(onnx.numpy_helper.to_array(tensor), old + old)


def test_functions_hold_one_tensor_at_a_time(path):
    names = [f"w{index}" for index in range(24)]
    onnxfs.save(model_of({name: np.ones(1 << 18, "f") for name in names}), path)
    replace = dict.fromkeys(names, np.negative)
    _, peak = with_peak_allocation(lambda: onnxfs.save(path, path, replace=replace))
    assert peak < 6 << 20
    assert firsts(path) == [-1] * 24


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda old: old[1:], onnxfs.FormatError),
        (lambda old: old.astype("d"), onnxfs.FormatError),
        (lambda _: None, onnxfs.FormatError),
        (lambda _: 1 / 0, ZeroDivisionError),
    ],
)
def test_a_failing_function_leaves_the_destination(call, source, function, error):
    with pytest.raises(error):
        call(onnxfs.save, source, source, replace={"w0": np.negative, "w2": function})
    assert version_at(source) == 1
    assert listing(source.parent) == ["model.onnx", "model.onnx.data"]


@pytest.mark.parametrize("name", ["model.onnx_data", "weights (1).bin", "model.onnx.data"])
def test_data_name_holds_over_repeated_saves(call, path, name):
    onnxfs.save(version(0), path)
    for number, shard_size, count in [(1, None, 1), (2, None, 1), (3, 4000, 3), (4, 8000, 2)]:
        options = {"data_name": name, "max_shard_size": shard_size}
        call(onnxfs.save, version(number), path, **options)
        files = call(onnxfs.save, path, path, **options)
        expected = [name, f"{name}_1", f"{name}_2"][:count]
        assert files[1:] == [str(path.parent / each) for each in expected]
        assert listing(path.parent) == sorted([path.name, *expected])
        assert version_at(path) == number


@pytest.mark.parametrize("other", ["file", "model", "model without its data"])
def test_a_data_name_that_is_taken_is_refused(path, other):
    if other == "file":
        (path.parent / "w.bin").write_text("mine")
    else:
        onnxfs.save(version(1), path.parent / "other.onnx", data_name="w.bin")
        if other != "model":
            (path.parent / "w.bin").unlink()
    before = {file: file.read_bytes() for file in path.parent.iterdir()}
    with pytest.raises(FileExistsError, match="data_name"):
        onnxfs.save(version(2), path, data_name="w.bin")
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == before


def test_a_data_name_that_is_not_reached_raises(path, monkeypatch):
    async def full(*_):
        raise OSError(errno.ENOSPC, "No space left")

    onnxfs.save(version(1), path, data_name="w.bin")
    with monkeypatch.context() as patch:
        patch.setattr(Commit, "_copy", full)
        with pytest.raises(OSError, match="new model is in place"):
            onnxfs.save(version(2), path, data_name="w.bin")
    assert version_at(path) == 2
    onnxfs.save(path, path, data_name="w.bin")
    assert listing(path.parent) == ["model.onnx", "w.bin"]


@pytest.mark.parametrize("name", ["", "../w", "a/w", "a\\w", ".w", "C:w", "Model.onnx"])
def test_bad_data_names(source, path, name):
    with pytest.raises(ValueError, match="cannot name the data"):
        onnxfs.save(source, path, data_name=name)


@pytest.mark.parametrize(
    "options",
    [
        {"embed": True, "data_name": "w"},
        {"keep_references": True, "data_name": "w"},
        {"keep_references": True, "max_shard_size": 1},
        {"keep_references": True, "embed": True},
    ],
)
def test_options_that_contradict_each_other(source, path, options):
    with pytest.raises(ValueError, match="cannot go with"):
        onnxfs.save(source, path, **options)


def test_references_to_absent_data_are_kept(call, source, path):
    proto = onnx.load(source, load_external_data=False)
    proto.graph.node.append(constant("c", np.ones(1000, "f")))
    with pytest.raises(onnxfs.MissingDataError, match="keep_references"):
        onnxfs.save(proto, path)
    new = {"w1": np.full(1000, 9, "f")}
    assert call(onnxfs.save, proto, path, keep_references=True, replace=new) == [str(path)]
    assert references(path) == {name: references(source)[name] for name in ("w0", "w2")}
    assert firsts(path, base=source.parent) == [1, 9, 3]


def test_keeping_references_leaves_data_files(source, path):
    data = source.with_name("model.onnx.data")
    shutil.copy(data, path.parent)
    onnxfs.save(source, path, keep_references=True)
    assert version_at(path) == 1
    before = data.read_bytes()
    onnxfs.save(model_of({}), source, keep_references=True)
    assert data.read_bytes() == before


@pytest.mark.parametrize("given", ["path", "url", "absent", "unloaded"])
def test_references_are_not_pointed_at_other_data(source, path, serve, given):
    other = version(5)
    other.graph.initializer.reverse()
    onnxfs.save(other, path)
    with onnxfs.open(source) as model:
        unloaded = model.to_onnx(weights=False)
    if given == "absent":
        source.with_name("model.onnx.data").unlink()
    choices = {"url": serve(source.parent).url("model.onnx"), "unloaded": unloaded}
    with pytest.raises(FileExistsError, match="not the file"):
        onnxfs.save(choices.get(given, source), path, keep_references=True)
    assert firsts(path) == [7, 6, 5]


def test_the_only_copy_of_the_weights_is_not_replaced_by_references(source):
    proto = onnx.load(source, load_external_data=False)
    onnxfs.save(source, source, embed=True)
    with pytest.raises(FileExistsError, match="would be lost"):
        onnxfs.save(proto, source, keep_references=True)
    assert version_at(source) == 1


def test_references_into_the_model_file_are_not_kept(source, path):
    proto = onnx.load(source, load_external_data=False)
    with pytest.raises(onnxfs.UnsupportedError, match="model file itself"):
        onnxfs.save(proto, path.with_name("model.onnx.data"), keep_references=True)
    onnxfs.save(source, path, embed=True)
    with onnxfs.open(path) as model:
        proto = model.to_onnx(weights=False)
    with pytest.raises(onnxfs.UnsupportedError, match="model file itself"):
        onnxfs.save(proto, path, keep_references=True)
    assert version_at(path) == 1


@pytest.mark.pyodide
def test_blobs_take_the_options(call, source):
    options = {"data_name": "model.onnx_data", "replace": {"w0": np.negative}}
    js_blobs = call(onnxfs.save_blobs, source, **options)
    assert firsts("model.onnx", files=js_blobs) == [-1, 2, 3]
    assert list(js_blobs) == ["model.onnx", "model.onnx_data"]
    assert list(call(onnxfs.save_blobs, source, keep_references=True)) == ["model.onnx"]


def test_the_error_of_a_function_is_not_taken_for_the_destinations(call, source):
    absent = source.with_name("absent.npy")
    with pytest.raises(FileNotFoundError, match=r"absent\.npy") as caught:
        call(onnxfs.save, source, source, replace={"w1": lambda _: np.load(absent)})
    assert "'w1'" in caught.value.__notes__[0]
    assert version_at(source) == 1
