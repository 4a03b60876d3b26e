import pytest

from onnxfs._io.remote.http.client import RetryPolicy
from tests.io.remote.models import publish, weights


@pytest.fixture(autouse=True)
def short_timeouts(monkeypatch):
    monkeypatch.setattr(RetryPolicy, "FIRST_WAIT", 0.001)
    hub = ("HF_TOKEN", "HF_ENDPOINT", "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE")
    for name in (*hub, "ONNXFS_TIMEOUT", "ONNXFS_CACHE_BYTES"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(params=[None, "model.data"], ids=["single", "external"])
def location(request):
    return request.param


@pytest.fixture
def expected(tmp_path, location):
    """The weights of a model in `tmp_path`, in each layout."""
    return publish(tmp_path, weights(), location)


@pytest.fixture
def external(tmp_path):
    return publish(tmp_path, weights(), "model.data")


@pytest.fixture
def single(tmp_path):
    return publish(tmp_path, weights())


@pytest.fixture
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")
