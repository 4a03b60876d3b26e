"""Each way in which a host departs from the ideal gives the right values, or a clear error."""

import re

import pytest

import onnxfs
from tests.io.remote.hosts import (
    WITH_RANGES,
    WITHOUT_RANGES,
    load,
    open_and_read,
    recorded_warnings,
)
from tests.io.remote.models import assert_same, publish, random_weights

each_way = pytest.mark.parametrize("read", [open_and_read, load])


@pytest.mark.needs_onnx
def test_the_published_models_are_what_onnx_reads(tmp_path, expected):
    from onnx import load, numpy_helper

    tensors = load(tmp_path / "model.onnx").graph.initializer
    assert_same({tensor.name: numpy_helper.to_array(tensor) for tensor in tensors}, expected)


@pytest.mark.parametrize("host", WITH_RANGES)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_host_with_ranges(serve, tmp_path, expected, host):
    site = serve(tmp_path)
    for read in (open_and_read, load):
        site.configure(**WITH_RANGES[host])
        read(site.url("model.onnx"), expected)
    assert {request.method for request in site.requests} == {"GET"}
    ranges = [request.range for request in site.requests if request.range]
    assert all(re.fullmatch(r"bytes=\d+-\d+", byte_range) for byte_range in ranges)
    assert len(ranges) == len(site.requests) or host == "link for one range"
    assert site.wait_idle()


@pytest.mark.parametrize("host", WITHOUT_RANGES)
def test_a_host_without_ranges_warns_once(serve, tmp_path, expected, host):
    site = serve(tmp_path)
    for read in (open_and_read, load):
        site.configure(**WITHOUT_RANGES[host])
        with recorded_warnings() as caught:
            read(site.url("model.onnx"), expected)
        assert sum("downloaded whole" in str(warning.message) for warning in caught) == 1


@each_way
@pytest.mark.parametrize("cached", [False, True])
def test_a_host_that_ignores_range_sends_the_weights_once(
    serve, tmp_path, expected, location, read, cached
):
    site = serve(tmp_path, ignore_range=True)
    with pytest.warns(RuntimeWarning):
        read(site.url("model.onnx"), expected, cache=cached and tmp_path / "cache")
    assert [r.path for r in site.requests].count(f"/{location or 'model.onnx'}") == 1


def test_a_host_that_stops_serving_ranges(serve, tmp_path, expected):
    site = serve(tmp_path)
    with onnxfs.open(site.url("model.onnx")) as model:
        model.initializers["table"][0]
        site.configure(ignore_range=True)
        with pytest.warns(RuntimeWarning):
            assert_same(model.read(), expected)
    assert site.wait_idle()


def test_a_short_body_is_completed(serve, tmp_path, external):
    site = serve(tmp_path)
    reports = []

    def mend(progress):
        reports.append(progress)
        site.configure(short_body=0)

    with onnxfs.open(site.url("model.onnx"), progress=mend) as model:
        site.configure(short_body=1000)
        assert_same(model.read(), external)
    assert reports[-1].finished


@each_way
@pytest.mark.parametrize(
    ("behaviour", "message"),
    [
        ({"shift_range": 1}, "cannot be trusted"),
        ({"short_body": 100}, "ending its reply early"),
        ({"headers": {"Content-Range": None}}, "no Content-Range"),
        ({"headers": {"Content-Range": "items 0-1/2"}}, "cannot be trusted"),
        ({"cut": {"after": 0, "times": None}}, "connection broke"),
        ({"endless": True}, "more than the range"),
        ({"redirect": "loop"}, "redirects 10 times or more"),
        ({"ignore_range": True, "headers": {"Content-Encoding": "compress"}}, "compressed with"),
        ({"fail": {"status": 500, "times": None}}, "keeps giving HTTP 500"),
        ({"fail": {"status": 429, "headers": {"Retry-After": "900"}}}, "wait of 900 s"),
        ({"fail": {"status": 429, "headers": {"RateLimit": '"resolvers";r=0;t=250'}}}, "250 s"),
        ({"fail": {"status": 302, "headers": {"Location": "file:///model"}}}, "not a URL"),
        ({"token": "secret"}, "401.*Authorization"),
        ({"query": "sig=secret"}, "403.*base="),
    ],
)
def test_a_reply_that_cannot_be_used(serve, tmp_path, external, read, behaviour, message):
    site = serve(tmp_path, **behaviour)
    with pytest.raises(onnxfs.TransportError, match=message):
        read(site.url("model.onnx"), external)
    assert len(site.requests) <= 10
    assert site.wait_idle()


def test_a_missing_file_says_what_to_do(serve, tmp_path, external, call):
    site = serve(tmp_path)
    with pytest.raises(onnxfs.MissingDataError, match="Check the URL") as caught:
        call(onnxfs.open, site.url("other.onnx?sig=secret"))
    assert caught.value.filename == site.url("other.onnx")
    (tmp_path / "model.data").unlink()
    with pytest.raises(onnxfs.MissingDataError, match="files= or base="):
        call(onnxfs.load_weights, site.url("model.onnx"))


@pytest.mark.parametrize("size", [0, 100, 2_000_000])
def test_a_truncated_data_file(serve, tmp_path, external, size):
    (tmp_path / "model.data").write_bytes(bytes(size))
    refused = pytest.raises(onnxfs.FormatError, match=f"has only {size:,}")
    with onnxfs.open(serve(tmp_path).url("model.onnx")) as model, refused:
        model.read(["last"])


def test_a_read_may_end_in_an_empty_tensor(serve, tmp_path):
    shapes = {"a": (10,), "empty": (0,), "b": (10,), "also empty": (0,)}
    expected = publish(tmp_path, random_weights(shapes), "model.data")
    with onnxfs.open(serve(tmp_path).url("model.onnx")) as model:
        assert model.read(["empty"])["empty"].shape == (0,)
        assert_same(model.read(), expected)


def test_a_host_is_left_alone_for_as_long_as_it_asks(serve, tmp_path, single):
    site = serve(tmp_path, fail={"status": 429, "headers": {"Retry-After": "0.3"}})
    load(site.url("model.onnx"), single)
    refused, served = site.requests
    assert served.started - refused.started >= 0.3


def test_a_cut_download_resumes_where_it_stopped(serve, tmp_path, single):
    site = serve(tmp_path, cut={"after": 1_000_000})
    load(site.url("model.onnx"), single)
    assert len(site.requests) == 2
    assert int(site.requests[1].range.removeprefix("bytes=").partition("-")[0]) > 500_000


@pytest.mark.parametrize("after", [None, 0])
def test_a_stall_times_out(serve, tmp_path, external, monkeypatch, after):
    site = serve(tmp_path)
    with onnxfs.open(site.url("model.onnx")) as model:
        site.configure(stall={"after": after, "times": None})
        monkeypatch.setenv("ONNXFS_TIMEOUT", "0.1")
        with pytest.raises(onnxfs.TransportError, match="timed out"):
            model.read()
        assert site.wait_idle()
        monkeypatch.delenv("ONNXFS_TIMEOUT")
        site.configure(stall=None)
        assert_same(model.read(), external)


def test_a_timeout_that_is_no_number(serve, tmp_path, monkeypatch):
    monkeypatch.setenv("ONNXFS_TIMEOUT", "30s")
    with pytest.raises(ValueError, match="ONNXFS_TIMEOUT must be a positive number"):
        onnxfs.open(serve(tmp_path).url("model.onnx"))


@each_way
def test_an_endless_model_is_refused(serve, tmp_path, single, read):
    site = serve(tmp_path, ignore_range=True, endless=True)
    with pytest.raises(onnxfs.FormatError):
        read(site.url("model.onnx"), single)
    assert site.wait_idle()


@pytest.mark.parametrize("headers", [{}, {"Content-Length": "10"}])
def test_an_endless_data_file_is_refused(serve, tmp_path, external, monkeypatch, headers):
    monkeypatch.setattr("onnxfs._io.remote.version_check._UNEXPLAINED_DOWNLOAD", 1 << 20)
    site = serve(tmp_path)
    with onnxfs.open(site.url("model.onnx")) as model:
        site.configure(ignore_range=True, endless=True, headers=headers)
        # Node refuses a reply that has both a length and chunks.
        with pytest.raises(
            (onnxfs.LimitError, onnxfs.TransportError), match=r"far past|connection"
        ):
            model.read()
    assert site.wait_idle()
