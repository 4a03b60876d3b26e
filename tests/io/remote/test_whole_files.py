"""`read_bytes` and `prefetch`."""

import pytest

import onnxfs
from tests.io.remote.hosts import load
from tests.io.remote.models import weights, write

pytestmark = pytest.mark.filterwarnings("error")

HOSTS = [{}, {"ignore_range": True}, {"gzip": "whole"}, {"gzip": "ranges"}, {"gzip": "negotiated"}]


@pytest.mark.parametrize("host", HOSTS, ids=str)
@pytest.mark.parametrize("size", [0, 1, 1_500_000])
def test_any_file_is_read_whole_without_a_warning(serve, tmp_path, host, size):
    data = weights()["table"].tobytes()[:size]
    write(tmp_path / "vocabulary", data)
    assert onnxfs.read_bytes(serve(tmp_path, **host).url("vocabulary")) == data


def test_reading_takes_the_arguments_of_open(serve, tmp_path, call):
    write(tmp_path / "config.json", b"{}")
    site, reports = serve(tmp_path, token="secret"), []
    options = {"headers": {"Authorization": "Bearer secret"}, "progress": reports.append}
    assert call(onnxfs.read_bytes, site.url("config.json"), **options) == b"{}"
    assert len(site.requests) == 1
    assert (reports[-1].done, reports[-1].total, reports[-1].finished) == (2, 2, True)
    assert call(onnxfs.read_bytes, tmp_path / "config.json") == b"{}"
    assert call(onnxfs.read_bytes, "named", files={"named": b"[]"}) == b"[]"
    with pytest.raises(onnxfs.MissingDataError):
        call(onnxfs.read_bytes, site.url("absent.json"), **options)


def test_prefetching_fetches_each_byte_once(serve, tmp_path, cache, expected, call):
    site = serve(tmp_path)
    call(onnxfs.prefetch, site.url("model.onnx"), cache=cache)
    assert site.bytes_sent < sum(path.stat().st_size for path in tmp_path.iterdir()) + 1000
    site.reset()
    load(site.url("model.onnx"), expected, cache=cache)
    assert site.bytes_sent <= 2


def test_prefetching_raises_unless_all_is_kept(serve, tmp_path, cache, expected, monkeypatch):
    url = serve(tmp_path).url("model.onnx")
    with pytest.raises(OSError, match="cannot be written to"):
        onnxfs.prefetch(url, cache=tmp_path / "model.onnx")
    with pytest.raises(ValueError, match="needs a cache"):
        onnxfs.prefetch(url, cache=False)
    private = serve(tmp_path, headers={"Cache-Control": "no-store"})
    with pytest.raises(onnxfs.UnsupportedError, match="forbids"):
        onnxfs.prefetch(private.url("model.onnx"), cache=cache)
    monkeypatch.setenv("ONNXFS_CACHE_BYTES", "1000000")
    with pytest.raises(OSError, match="ONNXFS_CACHE_BYTES"):
        onnxfs.prefetch(url, cache=cache)
