import json
from zipfile import ZipFile

import ml_dtypes
import numpy as np
import onnx
import pytest

import onnxfs
from onnxfs._cli import parts
from tests.graph.models import FEEDS, VALUES, WEIGHTS, X, assert_close, layered, write
from tests.runtime.models import identity
from tests.support.models import model_of, write_model
from tests.support.resources import with_peak_allocation


@pytest.fixture
def path(tmp_path):
    return write(layered(), tmp_path, external=True)


def test_constants_go_by_the_graphs_names(cli, path):
    listed = [row["name"] for row in json.loads(cli("ls", path, "--json").out)]
    assert sorted(listed) == sorted(WEIGHTS)
    for name in ("constant", "const*", "node[2].value", "node*"):
        cli("get", path, name, "-o", "c.npy")
        np.testing.assert_array_equal(np.load("c.npy"), WEIGHTS["constant"])
    cli("get", path, "--constants", "-o", "all.npz")
    with np.load("all.npz") as found:
        assert sorted(found) == sorted(WEIGHTS)


def test_get_says_when_constants_are_most_of_the_weights(cli, path):
    assert not cli("get", path, "-o", "x.npz").err
    cli("extract", path, "part.onnx", "--outputs", "constant")
    assert "--constants" in cli("get", "part.onnx", "-o", "x.npz").err


def test_nodes(cli, path):
    assert cli("nodes", path, "captured", "Const*", "halves").out.splitlines() == [
        "2  constant = Constant(value=float32[64, 64])",
        "4  c = If(flag, else_branch=graph, then_branch=graph)  # choice",
        "     else_branch() -> else:",
        "       else = Identity(b)",
        "     then_branch() -> then:",
        "       inner = MatMul(b, captured)",
        "       then = local.Negate(inner)",
        "6  left, right = Split(y, axis=1, num_outputs=2)  # halves",
        "3 nodes",
    ]
    listed = json.loads(cli("nodes", path, "--json").out)
    assert listed[4]["attributes"]["then_branch"]["nodes"][0]["inputs"] == ["b", "captured"]
    assert "Did you mean 'MatMul'" in cli("nodes", path, "Matmul", code=2).err


def test_extract(cli, path, serve):
    url = serve(path.parent).url(path.name)
    options = "--inputs", "b=float32", "flag", "--outputs", "c", "--data-name", "part.onnx_data"
    cli("extract", url, "out/part.onnx", *options)
    with onnxfs.open("out/part.onnx") as part, part.session() as session:
        assert (part.files, list(part.initializers)) == (["part.onnx_data"], ["captured"])
        assert_close(session.run(None, {"b": VALUES["b"], "flag": FEEDS["flag"]})[0], VALUES["c"])
    cut = "extract", path, "x.onnx", "--outputs"
    assert "'flag' unfed" in cli(*cut, "y", "--inputs", "b", code=2).err
    assert "Did you mean 'positive'" in cli(*cut, "postive", code=2).err


def test_run_with_files(cli, path):
    np.savez("inputs.npz", **FEEDS)
    np.save("x.npy", X)
    printed = cli("run", path, "inputs.npz", "-o", "y.npy")
    assert "float32[2, 64]" in printed.out
    assert " ms." in printed.out
    assert not printed.err
    assert_close(np.load("y.npy"), VALUES["y"])
    report = json.loads(cli("run", path, "x=x.npy", "--json", "--outputs", "a", "c").out)
    assert_close([o["max"] for o in report["outputs"]], [VALUES[name].max() for name in "ac"])
    cli("run", path, "inputs.npz", "--outputs", "a")


def test_run_with_generated_inputs(cli, path):
    first, second = (cli("run", path, "--dim", "batch=3", "--json") for _ in range(2))
    assert "generated 'x', float32[3, 64]" in first.err
    assert json.loads(first.out)["outputs"] == json.loads(second.out)["outputs"]


def test_run_tells_close_values_apart(cli):
    onnx.save(model_of({"w": np.float32([1000.25, 1000.4])}), "close.onnx")
    row = cli("run", "close.onnx", "--outputs", "w").out.splitlines()[1]
    assert row.split()[2:4] == ["1000.25", "1000.4"]


def test_run_takes_what_it_wrote_of_a_type_that_npy_lacks(cli):
    onnx.save(identity(onnx.TensorProto.BFLOAT16, [5]), "same.onnx")
    cli("run", "same.onnx", "-o", "first.npy")
    cli("run", "same.onnx", "first.npy", "-o", "second.npy")
    np.testing.assert_array_equal(np.load("second.npy"), np.load("first.npy"))


def test_run_refusals(cli, path):
    np.save("double.npy", X.astype(np.float64))
    np.save("pickled.npy", np.array([{}]))
    with ZipFile("text.npz", "w") as archive:
        archive.writestr("x", "no array")
    for arguments, message in [
        (["double.npy"], "which input"),
        (["x=double.npy", "--outputs", "a"], "takes float32"),
        (["flags=double.npy"], "Did you mean 'flag'"),
        (["x=pickled.npy"], "plain arrays"),
        (["text.npz"], "plain arrays"),
        (["--dim", f"batch={2**62}"], "too large"),
        (["--dim", "bacth=2"], "Did you mean 'batch'"),
        (["-o", "y.txt"], "neither"),
    ]:
        assert message in cli("run", path, *arguments, code=2).err


@pytest.mark.parametrize("block", [24, 1 << 20])
def test_diff(cli, monkeypatch, block):
    monkeypatch.setattr(parts, "_BLOCK", block)
    ramp = np.arange(100, dtype=np.float32)
    pairs = {
        "same": (np.float32([np.nan, np.inf, 0.0]), np.float32([np.nan, np.inf, -0.0])),
        "moved": (ramp, ramp + (ramp > 96) / np.float32(4)),
        "huge": (np.int64([2**62, -(2**63)]), np.int64([2**62 + 1, 2**63 - 1])),
        "nan": (np.float32([1] * 9), np.float32([np.nan, *[1] * 7, 3])),
        "narrowed": (ramp, ramp.astype(ml_dtypes.bfloat16)),
        "reshaped": (ramp, ramp.reshape(10, 10)),
        "words": (np.array(["a", "b"], object), np.array(["a", "c"], object)),
    }
    onnx.save(model_of({k: pair[0] for k, pair in pairs.items()} | {"gone": ramp}), "a.onnx")
    onnx.save(model_of({"added": ramp} | {k: pair[1] for k, pair in pairs.items()}), "b.onnx")
    found = json.loads(cli("diff", "a.onnx", "b.onnx", "--json", code=1).out)
    assert {row["name"]: (row["differing"], row["largest"]) for row in found} == {
        "moved": (3, 0.25),
        "huge": (2, 2**64 - 1),
        "nan": (2, "nan"),
        "narrowed": (0, 0),
        "reshaped": (None, None),
        "words": (1, "nan"),
        "gone": (None, None),
        "added": (None, None),
    }
    assert "3 of 100" in cli("diff", "a.onnx", "b.onnx", "moved", "added", code=1).out
    cli("diff", "a.onnx", "b.onnx", "moved", "same", "--atol", "0.25")
    cli("diff", "a.onnx", "b.onnx", "moved", "--rtol", "0.01")
    assert cli("diff", "a.onnx", "a.onnx").out == "8 tensors compared, 0 different.\n"


def test_diff_trouble_is_never_status_one(cli, path, serve, tmp_path):
    (tmp_path / "page.onnx").write_text("<!doctype html>")
    cli("diff", path, "page.onnx", code=2)
    cli("diff", path, "absent.onnx", code=2)
    urls = [serve(path.parent).url(path.name) for _ in range(2)]
    cli("diff", urls[0], path, "-H", "X-Token: secret")
    assert "more than one host" in cli("diff", *urls, "-H", "X-Token: secret", code=2).err


def test_diff_streams(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "_BLOCK", 1 << 18)
    for name, fill in (("a.onnx", 0), ("b.onnx", 1)):
        onnx.save(model_of({"w": np.full((1, 1 << 22), fill, np.float32)}), name)
    _, peak = with_peak_allocation(lambda: cli("diff", "a.onnx", "b.onnx", code=1))
    assert peak < 8 << 20


@pytest.mark.native
@pytest.mark.parametrize("block", [100, 1 << 20])
def test_get_safetensors(cli, tmp_path, monkeypatch, block):
    from safetensors.numpy import load_file

    monkeypatch.setattr(parts, "_BLOCK", block)
    arrays = {
        "flags": np.array([True, False, True]),
        "é": X,
        "scalar": np.array(7, np.int64),
        "empty": np.zeros((0, 2), np.float16),
        "brain": X.astype(ml_dtypes.bfloat16),
    }
    model = write_model(tmp_path, arrays | {"int4": np.array([-8, 7, 1], ml_dtypes.int4)})
    assert "no int4" in cli("get", model, "-o", "w.safetensors").err
    found = load_file("w.safetensors")
    for name, array in (arrays | {"int4": np.int8([-8, 7, 1])}).items():
        np.testing.assert_array_equal(found.pop(name), array, strict=True)
    assert not found
    words = write_model(tmp_path, {"words": np.array(["a"], object)})
    assert "Use .npz" in cli("get", words, "-o", "w.safetensors", code=2).err
