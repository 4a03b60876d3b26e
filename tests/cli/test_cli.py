import json

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from onnxfs._cli import parts
from tests.support.models import model_named, write_model
from tests.support.resources import with_peak_allocation

WEIGHTS = {
    "layer.weight": np.arange(6000, dtype=np.float32).reshape(10, 20, 30),
    "layer.bias": np.arange(500, dtype=np.int64),
    "/odd[0]*": np.array(True),
    "empty": np.zeros((0, 3), np.float16),
}


@pytest.fixture
def path(tmp_path):
    (tmp_path / "in").mkdir()
    return write_model(tmp_path / "in", WEIGHTS, external=True)


@pytest.fixture(params=["path", "url"])
def model(request, path, serve):
    return path if request.param == "path" else serve(path.parent).url(path.name)


def assert_same(found, expected):
    assert list(found) == list(expected)
    for name, array in expected.items():
        np.testing.assert_array_equal(found[name], array, strict=True)


def test_ls(cli, model):
    assert cli("ls", model, "--sort", "name", "layer.*").out.splitlines() == [
        "TYPE     SHAPE            SIZE  STORED      NAME",
        "int64    [500]          4.0 kB  model.data  layer.bias",
        "float32  [10, 20, 30]  24.0 kB  model.data  layer.weight",
        "2 tensors, 6,500 elements, 28.0 kB",
    ]
    listed = json.loads(cli("ls", model, "--json").out)
    assert [(row["name"], tuple(row["shape"]), row["nbytes"]) for row in listed] == [
        (name, array.shape, array.nbytes) for name, array in WEIGHTS.items()
    ]


def test_info(cli, tmp_path):
    onnx.save(model_named("x"), tmp_path / "x.onnx")
    assert "Inputs\n  x!  float32[x]\n" in cli("info", "x.onnx").out
    facts = json.loads(cli("info", "x.onnx", "--json").out)
    assert (facts["operators"], facts["files"], facts["nbytes"]) == ({"x.x": 1}, ["x"], 4)


def test_verify(cli, model, path):
    assert cli("verify", model).out == "No problems in 4 tensors.\n"
    (path.parent / "model.data").write_bytes(bytes(24000))
    assert "layer.bias" in cli("verify", model, code=1).out
    assert json.loads(cli("verify", model, "--json", code=1).out)[0]["error"] == "FormatError"


@pytest.mark.parametrize(("command", "code"), [("ls", 0), ("info", 0), ("nodes", 0), ("verify", 1)])
def test_control_characters_are_escaped(cli, tmp_path, command, code):
    onnx.save(model_named("a\x1b[2J\x9b\r\u202eb"), tmp_path / "x.onnx")
    text = cli(command, "x.onnx", code=code).out
    assert r"a\x1b[2J\x9b\r\u202eb" in text
    assert (text + cli(command, "x.onnx", "--json", code=code).out).replace("\n", "").isprintable()


def test_exit_codes(cli, path, serve, tmp_path):
    (tmp_path / "page.onnx").write_text("<!doctype html>")
    assert "page.onnx" in cli("ls", "page.onnx", code=1).err
    assert "Did you mean 'layer.bias'" in cli("ls", path, "layer.bais", code=2).err
    assert "not a size" in cli("convert", path, "x.onnx", "--alignment", "lots", code=2).err
    assert "one tensor" in cli("get", path, "-o", "x.npy", code=2).err
    assert "neither" in cli("get", path, "-o", "x.txt", code=2).err
    assert "does not fit" in cli("get", path, "-o", "x.npz", "--index", "10", code=2).err
    assert "no file" in cli("ls", "absent.onnx", code=3).err
    assert "404" in cli("ls", serve(tmp_path).url("absent.onnx"), code=3).err


def test_header_is_sent_and_never_shown(cli, path, serve):
    url = serve(path.parent, token="secret").url(path.name)
    assert "secret" not in cli("info", url, "-H", "Authorization: Bearer secret").out
    assert "secret" not in cli("info", url, "-H", "Bearer secret", code=2).err


def test_cache_takes_no_model(cli):
    assert cli("cache", "--folder", "empty").out == "The cache is empty.\n"


def test_warning_is_one_line(cli, path, serve):
    warning = cli("ls", serve(path.parent, ignore_range=True).url(path.name)).err
    assert warning.startswith("onnxfs: warning: The host")
    assert warning.count("\n") == 1


@pytest.mark.parametrize("block", [1000, 1 << 20])
def test_get_npz(cli, model, monkeypatch, block):
    monkeypatch.setattr(parts, "_BLOCK", block)
    cli("get", model, "-o", "out/all.npz")
    with np.load("out/all.npz") as found:
        assert_same(found, WEIGHTS)


@pytest.mark.parametrize("block", [50, 1000, 10_000])
@pytest.mark.parametrize(
    ("text", "index"),
    [
        ("2:5", np.s_[2:5]),
        ("-1,::3", np.s_[-1, ::3]),
        ("::-2,4,20:3:-1", np.s_[::-2, 4, 20:3:-1]),
        ("1,2,3", np.s_[1, 2, 3]),
        ("5:5", np.s_[5:5]),
    ],
)
def test_get_index(cli, path, monkeypatch, block, text, index):
    monkeypatch.setattr(parts, "_BLOCK", block)
    cli("get", path, "-o", "w.npy", "layer.weight", f"--index={text}")
    np.testing.assert_array_equal(np.load("w.npy"), WEIGHTS["layer.weight"][index], strict=True)


def test_get_keeps_values_of_types_that_npy_lacks(cli, tmp_path):
    expected = {
        "bfloat16": np.array([-1.5, 2.0**100], np.float32),
        "float8_e5m2": np.array([0.5, -4], np.float32),
        "int4": np.array([-8, 7, 1], np.int8),
        "uint4": np.array([15], np.uint8),
    }
    stored = {name: array.astype(getattr(ml_dtypes, name)) for name, array in expected.items()}
    words = np.array([["é", ""], ["word", "b"]])
    model = write_model(tmp_path, {**stored, "words": words.astype(object)})
    assert "no bfloat16" in cli("get", model, "-o", "x.npz").err
    with np.load("x.npz") as found:
        assert_same(found, {**expected, "words": words})


@pytest.mark.parametrize("output", ["x.npy", "x.npz"])
def test_get_streams(cli, tmp_path, monkeypatch, output):
    monkeypatch.setattr(parts, "_BLOCK", 1 << 18)
    model = write_model(tmp_path, {"w": np.ones((1, 1 << 22), np.float32)})
    _, peak = with_peak_allocation(cli, "get", model, "-o", output)
    assert peak < 4 << 20 < (tmp_path / output).stat().st_size


def test_failed_get_leaves_the_old_file(cli, path, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "_BLOCK", 1000)
    (path.parent / "model.data").write_bytes(bytes(25000))
    (tmp_path / "x.npz").write_text("precious")
    cli("get", path, "-o", "x.npz", code=1)
    assert (tmp_path / "x.npz").read_text() == "precious"
    assert sorted(file.name for file in tmp_path.iterdir()) == ["in", "x.npz"]


def test_get_spares_the_models_own_data(cli, tmp_path):
    onnx.save(model_named("w.npy"), tmp_path / "x.onnx")
    (tmp_path / "w.npy").write_bytes(bytes(4))
    assert "model's files" in cli("get", "x.onnx", "-o", "w.npy", code=2).err


@pytest.mark.parametrize(
    ("options", "files", "offset"),
    [
        ([], 2, 24000),
        (["--embed"], 1, None),
        (["--max-shard-size", "25kB"], 3, 0),
        (["--alignment", "64KiB", "--align-threshold", "0"], 2, 65536),
    ],
)
def test_convert(cli, model, options, files, offset):
    written = json.loads(cli("convert", model, "out/new.onnx", "--json", *options).out)
    assert len(written) == files
    saved = onnx.load("out/new.onnx").graph.initializer
    assert_same({tensor.name: numpy_helper.to_array(tensor) for tensor in saved}, WEIGHTS)
    bias = onnx.load("out/new.onnx", load_external_data=False).graph.initializer[1]
    assert {entry.key: entry.value for entry in bias.external_data}.get("offset") == (
        None if offset is None else str(offset)
    )


@pytest.mark.parametrize("words", [["a"] * 9 + ["longer"], ["longer"] + ["a"] * 9])
def test_get_writes_strings_of_many_blocks_at_one_width(cli, tmp_path, monkeypatch, words):
    monkeypatch.setattr(parts, "_BLOCK", 50)
    cli("get", write_model(tmp_path, {"w": np.array(words, object)}), "-o", "w.npy")
    assert np.load("w.npy").tolist() == words


@pytest.mark.parametrize("spelling", ["~/{}", '"~/{}"', "file://HOME/{}"])
def test_an_output_is_named_as_a_model_is(cli, tmp_path, monkeypatch, spelling):
    monkeypatch.setenv("HOME", str(tmp_path))
    named = spelling.replace("HOME", str(tmp_path)).format
    (tmp_path / "data").mkdir()
    onnx.save(model_named("w.npy"), tmp_path / "x.onnx")
    (tmp_path / "data/w.npy").write_bytes(bytes(4))
    get = "get", named("x.onnx"), "--base", "~/data", "-o"
    cli(*get, named("out.npy"))
    assert sorted(file.name for file in tmp_path.iterdir()) == ["data", "out.npy", "x.onnx"]
    assert "model's files" in cli(*get, named("data/w.npy"), code=2).err


def test_a_wrong_setting_is_one_line(cli, monkeypatch):
    monkeypatch.setenv("ONNXFS_CACHE_BYTES", "lots")
    assert "ONNXFS_CACHE_BYTES" in cli("cache", "--folder", "empty", code=2).err
