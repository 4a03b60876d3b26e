"""Errors carry their cause as data, and each front end words its own remedy."""

import pickle
import sys

import numpy as np
import pytest

import onnxfs
from onnxfs import errors
from onnxfs._cli import main
from tests.support.models import model_of

KINDS = [k for k in vars(errors).values() if isinstance(k, type) and issubclass(k, errors.Error)]


@pytest.mark.parametrize("kind", KINDS)
def test_a_cause_survives_rewording_and_pickling(kind):
    error = kind("it broke.", remedy="Mend it.", cause="broken", details={"file": "a"})
    copy = pickle.loads(pickle.dumps(error.reworded("it fell.").about("The vase")))
    assert type(copy) is kind
    assert str(copy) == "The vase: it fell. Mend it."
    assert (copy.description, copy.remedy) == ("The vase: it fell.", "Mend it.")
    assert (copy.cause, copy.details) == ("broken", {"file": "a"})


@pytest.mark.parametrize(
    ("address", "cause", "advice"),
    [
        ("htp://localhost/m.onnx", "unknown-scheme", "Did you mean http://?"),
        ("s3://bucket/m.onnx", "missing-package", "presigned https:// link"),
        ("localhost:8000/m.onnx", "no-scheme", "starts with https://"),
        ("https//localhost/m.onnx", "no-scheme", "starts with https://"),
        ("file:///absent/m.onnx", "not-found", "Check the path."),
        ("file://absent/m.onnx", "not-found", "file:///folder"),
    ],
)
def test_each_wrong_address_has_its_own_advice(address, cause, advice, monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec", None)
    with pytest.raises(onnxfs.Error) as caught:
        onnxfs.open(address)
    assert caught.value.cause == cause
    assert advice in caught.value.remedy


def test_a_missing_model_is_not_missing_data(tmp_path, serve):
    onnxfs.save(model_of({"w": np.ones(1000)}), tmp_path / "m.onnx")
    (tmp_path / "m.onnx.data").unlink()
    site = serve(tmp_path)
    with pytest.raises(onnxfs.MissingDataError) as caught:
        onnxfs.open(site.url("other.onnx"))
    assert (caught.value.cause, caught.value.remedy) == ("not-found", "Check the URL.")
    for source in (site.url("m.onnx"), tmp_path / "m.onnx"):
        with onnxfs.open(source) as model:
            (error,) = model.verify()
        assert (error.cause, error.details["file"]) == ("missing-data", "m.onnx.data")
        assert "base=" in error.remedy
        assert "base=" not in error.description


@pytest.mark.parametrize(
    ("headers", "cause"), [({}, "login-needed"), ({"Authorization": "Bearer old"}, "login-refused")]
)
def test_a_refused_token_is_not_a_missing_one(tmp_path, serve, headers, cause):
    site = serve(tmp_path, token="secret")
    with pytest.raises(onnxfs.TransportError) as caught:
        onnxfs.open(site.url("m.onnx"), headers=headers)
    assert (caught.value.cause, caught.value.details["status"]) == (cause, 401)


def test_the_command_speaks_of_its_own_options(tmp_path, serve, capsys):
    onnxfs.save(model_of({"w": np.ones(1000)}), tmp_path / "m.onnx")
    (tmp_path / "m.onnx.data").unlink()
    assert main(["verify", str(tmp_path / "m.onnx")])
    assert main(["verify", serve(tmp_path, token="secret").url("m.onnx")])
    out, err = capsys.readouterr()
    assert "--base" in out
    assert '-H "Authorization' in err
    assert "=" not in out + err
