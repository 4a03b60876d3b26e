"""Models and tensors travel by reference, with the versions that they have pinned."""

import pickle

import numpy as np
import pytest

import onnxfs
from tests.remote.models import assert_same, publish, weights


@pytest.mark.filterwarnings("ignore:The host of")
@pytest.mark.parametrize("host", [{}, {"ignore_range": True}, {"gzip": "ranges"}], ids=str)
def test_a_copy_reads_the_pinned_version_or_nothing(serve, tmp_path, expected, location, host):
    url = serve(tmp_path, token="secret", **host).url("model.onnx")
    with onnxfs.open(url, headers={"Authorization": "Bearer secret"}) as model:
        whole, one = pickle.dumps(model), pickle.dumps(model.initializers["first"])
    assert len(one) < 2000
    assert len(whole) < 10_000
    with pickle.loads(whole) as copy:
        assert_same(copy.read(), expected)
    assert np.array_equal(pickle.loads(one)[5:9], expected["first"][5:9])
    publish(tmp_path, weights(1), location)
    with pytest.raises(onnxfs.SourceChangedError):
        pickle.loads(one).numpy()


def test_a_copy_of_a_tensor_needs_one_request(serve, tmp_path, external):
    site = serve(tmp_path)
    with onnxfs.open(site.url("model.onnx")) as model:
        copy = pickle.loads(pickle.dumps(model.initializers["table"]))
    site.reset()
    assert np.array_equal(copy[3], external["table"][3])
    assert [request.sent for request in site.requests] == [1024]


def test_a_copy_shares_the_cache(serve, tmp_path, external):
    site = serve(tmp_path)
    with onnxfs.open(site.url("model.onnx"), cache=tmp_path / "cache") as model:
        model.read()
        copy = pickle.loads(pickle.dumps(model.initializers["table"]))
    site.reset()
    assert np.array_equal(copy.numpy(), external["table"])
    assert not site.requests
