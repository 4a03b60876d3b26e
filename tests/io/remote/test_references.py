"""A proto from `to_onnx(weights=False)` reads only the version of a remote file that it names."""

import onnx  # noqa: F401 (skips this module where there is no onnx)
import pytest

import onnxfs
from tests.io.remote.models import assert_same, publish, weights

pytestmark = pytest.mark.filterwarnings("ignore:The host of")

HOSTS = [
    {},
    {"headers": {"Cache-Control": "no-store"}},
    {"ignore_range": True},
    {"gzip": "whole", "etag": None, "last_modified": False},
]


def read(proto, site, **options):
    with onnxfs.open(proto, base=site.url(), **options) as model:
        return model.read()


@pytest.mark.parametrize("host", HOSTS, ids=str)
def test_another_version_of_the_same_size(serve, tmp_path, cache, expected, location, host):
    site = serve(tmp_path, **host)
    with onnxfs.open(site.url("model.onnx")) as model:
        proto = model.to_onnx(weights=False)
    assert_same(read(proto, site), expected)
    assert_same(read(proto, site, cache=cache), expected)
    publish(tmp_path, weights(1), location)
    with pytest.raises(onnxfs.SourceChangedError):
        read(proto, site)


def test_a_proto_made_in_an_outage(serve, tmp_path, cache, expected):
    site = serve(tmp_path)
    onnxfs.prefetch(site.url("model.onnx"), cache=cache)
    site.configure(cut={"times": None})
    with onnxfs.open(site.url("model.onnx"), cache=cache) as model:
        proto = model.to_onnx(weights=False)
    site.configure(cut=None)
    assert_same(read(proto, site), expected)
