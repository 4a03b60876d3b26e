"""What reading costs in requests."""

import numpy as np
import pytest

import onnxfs
from tests.io.remote.hosts import WITH_RANGES, load
from tests.io.remote.models import assert_same, publish, random_weights
from tests.support.encoding import FLOAT, external, model_of, tensor


def test_listing_touches_no_data_file(serve, tmp_path, external):
    site = serve(tmp_path)
    with onnxfs.open(site.url("model.onnx")) as model:
        assert list(model.initializers) == list(external)
        assert model.stats == (1, site.bytes_sent)
    assert [request.path for request in site.requests] == ["/model.onnx"]


def test_one_row_takes_one_request(serve, tmp_path, location):
    expected = publish(tmp_path, random_weights({"table": (12_000, 256)}), location)
    site = serve(tmp_path)
    with onnxfs.open(site.url("model.onnx")) as model:
        table = model.initializers["table"]
        site.reset()
        assert np.array_equal(table[9000], expected["table"][9000])
        # The first touch of a data file also checks that the model is still the same.
        assert len(site.requests) == (2 if location else 1)
        site.reset()
        assert np.array_equal(table[8000], expected["table"][8000])
        assert [request.sent for request in site.requests] == [1024]


def test_a_thousand_neighbours_take_a_handful_of_requests(serve, tmp_path, location):
    expected = publish(tmp_path, random_weights({f"t{n}": (700,) for n in range(1000)}), location)
    site = serve(tmp_path)
    with onnxfs.open(site.url("model.onnx")) as model:
        site.reset()
        assert_same(model.read(), expected)
    assert len(site.requests) <= 4


def test_load_weights_streams_each_file_once(serve, tmp_path, expected, location):
    site = serve(tmp_path)
    load(site.url("model.onnx"), expected)
    assert len(site.requests) == (3 if location else 1)
    assert site.bytes_sent <= sum(file.stat().st_size for file in tmp_path.iterdir()) + 1


def read_rows(model, expected):
    for row in range(0, 1000, 100):
        assert np.array_equal(model.initializers["table"][row], expected["table"][row])


def test_a_redirect_is_reused_until_it_expires(serve, tmp_path, external):
    site = serve(tmp_path, redirect="signed")
    with onnxfs.open(site.url("model.onnx")) as model:
        for resolves in range(1, 5):
            read_rows(model, external)
            assert [request.path for request in site.requests].count("/model.data") == resolves
            site.expire()


def test_a_link_that_is_bound_to_its_range_is_asked_for_without(serve, tmp_path, external):
    site = serve(tmp_path, redirect="signed", signed_one_range=True)
    with onnxfs.open(site.url("model.onnx")) as model:
        read_rows(model, external)
    resolves = [request.range for request in site.requests if request.path == "/model.data"]
    assert [bool(byte_range) for byte_range in resolves] == [True, False]


@pytest.mark.native
def test_a_file_on_the_hub_is_resolved_once(serve, tmp_path, monkeypatch):
    expected = publish(tmp_path, random_weights({f"w{n}": (300_000,) for n in range(30)}))
    site = serve(tmp_path, hub="owner/repo", redirect="signed", signed_one_range=True)
    monkeypatch.setenv("HF_ENDPOINT", site.origin)
    with onnxfs.open("hf://owner/repo/model.onnx") as model:
        assert_same(model.read(), expected)
        site.expire()
        names = list(expected)[::3]
        assert_same(model.read(names), {name: expected[name] for name in names})
    # One to open, and one for all the reads after the link expired.
    assert [request.range for request in site.requests if "resolve" in request.path] == [None] * 2


def test_a_mirror_of_the_hub_that_does_not_redirect(serve, tmp_path, external, monkeypatch):
    site = serve(tmp_path, hub="owner/repo")
    monkeypatch.setenv("HF_ENDPOINT", site.origin)
    with onnxfs.open("hf://owner/repo/model.onnx") as model:
        read_rows(model, external)
    assert sum(not request.range for request in site.requests) <= 2


def test_a_link_for_one_use_is_not_tried_for_ever(serve, tmp_path, external):
    site = serve(tmp_path, redirect="signed", signed_uses=1)
    with onnxfs.open(site.url("model.onnx")) as model:
        read_rows(model, external)
    assert sum(r.status == 403 for r in site.requests if r.path.endswith(".data")) == 2


@pytest.mark.native
def test_a_connection_is_reused(serve, tmp_path, external):
    site = serve(tmp_path, redirect="relative")
    with onnxfs.open(site.url("model.onnx")) as model:
        read_rows(model, external)
    assert len({request.connection for request in site.requests}) == 1


@pytest.mark.filterwarnings("ignore:.*ranges")
@pytest.mark.parametrize("ignore_range", [False, True])
def test_tied_weights_cross_the_network_once(serve, tmp_path, ignore_range):
    values = np.arange(500_000, dtype=np.float32)
    (tmp_path / "w.bin").write_bytes(values.tobytes())
    tied = [tensor(name, FLOAT, values.shape, external("w.bin")) for name in "ab"]
    (tmp_path / "model.onnx").write_bytes(model_of(*tied))
    site = serve(tmp_path, ignore_range=ignore_range)
    first, second = onnxfs.load_weights(site.url("model.onnx")).values()
    assert np.array_equal(first, values)
    assert np.array_equal(second, values)
    assert not np.shares_memory(first, second)
    assert sum(request.path.endswith("w.bin") for request in site.requests) == 1


def test_to_onnx_of_a_single_file_takes_one_request(serve, tmp_path):
    onnx = pytest.importorskip("onnx")
    publish(tmp_path, random_weights({f"w{n}": (1_200_000,) for n in range(4)}))
    site = serve(tmp_path, **WITH_RANGES["no validators"])  # Its reads are never split.
    with onnxfs.open(site.url("model.onnx")) as model:
        site.reset()
        assert model.to_onnx() == onnx.load(tmp_path / "model.onnx")
    assert len(site.requests) <= 1
