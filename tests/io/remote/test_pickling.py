"""Models and tensors travel by reference, with the versions that they have pinned."""

import copy
import io
import pickle

import numpy as np
import pytest

import onnxfs
from onnxfs._io.remote.pickling import pickle_secrets
from tests.io.remote.models import assert_same, publish, weights


@pytest.mark.filterwarnings("ignore:The host of")
@pytest.mark.parametrize("host", [{}, {"ignore_range": True}, {"gzip": "ranges"}], ids=str)
def test_a_copy_reads_the_pinned_version_or_nothing(serve, tmp_path, expected, location, host):
    url = serve(tmp_path, token="secret", **host).url("model.onnx")
    with onnxfs.open(url, headers={"Authorization": "Bearer secret"}) as model, pickle_secrets():
        whole, one = pickle.dumps(model), pickle.dumps(model.initializers["first"])
    assert len(one) < 2000
    assert len(whole) < 10_000
    with pickle.loads(whole) as loaded:
        assert_same(loaded.read(), expected)
    assert np.array_equal(pickle.loads(one)[5:9], expected["first"][5:9])
    publish(tmp_path, weights(1), location)
    with pytest.raises(onnxfs.SourceChangedError):
        pickle.loads(one).numpy()


def test_a_copy_of_a_tensor_needs_one_request(serve, tmp_path, external):
    site = serve(tmp_path)
    with onnxfs.open(site.url("model.onnx")) as model:
        table = pickle.loads(pickle.dumps(model.initializers["table"]))
    site.reset()
    assert np.array_equal(table[3], external["table"][3])
    assert [request.sent for request in site.requests] == [1024]


def test_a_copy_shares_the_cache(serve, tmp_path, external):
    site = serve(tmp_path)
    with onnxfs.open(site.url("model.onnx"), cache=tmp_path / "cache") as model:
        model.read()
        table = pickle.loads(pickle.dumps(model.initializers["table"]))
    site.reset()
    assert np.array_equal(table.numpy(), external["table"])
    assert not site.requests


SECRETS = {
    "authorization": lambda url: (url, {"headers": {"Authorization": "Bearer hunter2"}}),
    "other header": lambda url: (url, {"headers": {"X-Api-Key": "hunter2"}}),
    "login": lambda url: (url.replace("//", "//me:hunter2@"), {}),
    "signature": lambda url: (f"{url}?X-Amz-Signature=hunter2", {}),
    "unknown parameter": lambda url: (f"{url}?download=true&code=hunter2", {}),
    "bare query": lambda url: (f"{url}?hunter2", {}),
    "base": lambda url: (url, {"base": url.replace("model.onnx", "?sig=hunter2")}),
}


@pytest.mark.parametrize("secret", SECRETS)
def test_a_secret_is_pickled_only_on_request(serve, tmp_path, external, secret):
    url, options = SECRETS[secret](serve(tmp_path).url("model.onnx"))
    with onnxfs.open(url, **options) as model:
        bias = model.initializers["bias"]
        with pickle_secrets():
            allowed = pickle.dumps(bias)
        for value in (model, bias):
            # This pickler writes as it goes, so it shows what comes before the refusal.
            file = io.BytesIO()
            with pytest.raises(TypeError, match="pickle_secrets") as caught:
                pickle._Pickler(file, protocol=2).dump(value)
            assert "hunter2" not in f"{caught.value}{file.getvalue()}"
        for duplicate in (copy.copy(bias), copy.deepcopy(bias)):
            assert np.array_equal(duplicate.numpy(), external["bias"])
            with pytest.raises(TypeError, match="pickle_secrets"):
                pickle.dumps(duplicate)
        assert_same(copy.deepcopy(model).read(), external)
    passed_on = pickle.loads(pickle.dumps(pickle.loads(allowed)))
    assert np.array_equal(passed_on.numpy(), external["bias"])


@pytest.mark.parametrize("query", ["?download=true", "?raw=1&versionId=3"])
def test_what_is_no_secret_is_pickled(serve, tmp_path, single, query):
    site = serve(tmp_path, query=query[1:], redirect="signed")
    with onnxfs.open(site.url(f"model.onnx{query}"), headers={"Accept": "*/*"}) as model:
        pickled = pickle.dumps(model)
    assert b"Signature" not in pickled
    assert_same(pickle.loads(pickled).read(), single)
