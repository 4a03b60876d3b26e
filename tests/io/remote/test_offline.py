"""The second visit, when the host does not answer."""

import pickle
import warnings

import numpy as np
import pytest

import onnxfs
from onnxfs._io.remote.http import outage
from tests.io.remote.hosts import load, open_and_read, redirect
from tests.io.remote.models import assert_same, publish, random_weights, weights, write
from tests.support.encoding import FLOAT, model_of, tensor
from tests.support.encoding import external as stored_in
from tests.support.site import Site

DOWN = {"cut": {"times": None}}
each_layout = pytest.mark.parametrize("location", [None, "model.data", "{}.data"])


def failing(status, **fault):
    return {"fail": {"status": status, "times": None, **fault}}


def rows(url, cache, start):
    with onnxfs.open(url, cache=cache) as model:
        return model.initializers["table"][start : start + 2]


@each_layout
def test_a_stopped_host(control_url, tmp_path, cache, expected, call):
    site = Site.serve(control_url, tmp_path, redirect="signed")
    url = site.url("model.onnx")
    open_and_read(url, expected, cache=cache)
    site.close()
    assert_same(call(onnxfs.load_weights, url, cache=cache), expected)
    open_and_read(url, expected, cache=cache)
    with onnxfs.open(url, cache=cache) as model:
        assert_same(pickle.loads(pickle.dumps(model)).read(), expected)
    with pytest.raises(onnxfs.TransportError):
        onnxfs.open(url)


@pytest.mark.parametrize(
    "fault",
    [DOWN, {"stall": {"times": None}}, *map(failing, (429, 500, 503, 522, 530))],
    ids=str,
)
def test_an_outage_is_not_waited_out(serve, tmp_path, cache, external, fault, monkeypatch):
    site = serve(tmp_path)
    load(site.url("model.onnx"), external, cache=cache)
    monkeypatch.setattr(outage, "HEADER_TIMEOUT", 0.2)
    site.configure(**fault)
    site.reset()
    load(site.url("model.onnx"), external, cache=cache)
    assert len(site.requests) <= 2


@pytest.mark.parametrize("status", [401, 403, 404])
@pytest.mark.parametrize("path", ["model.onnx", "model.data"])
def test_a_refusal_is_no_outage(serve, tmp_path, cache, external, status, path):
    site = serve(tmp_path)
    load(site.url("model.onnx"), external, cache=cache)
    site.configure(**failing(status, path=path))
    with pytest.raises(onnxfs.Error, match=str(status)):
        onnxfs.load_weights(site.url("model.onnx"), cache=cache)


def test_one_failure_does_not_bring_back_an_old_version(serve, tmp_path, cache, single):
    site = serve(tmp_path)
    load(site.url("model.onnx"), single, cache=cache)
    site.configure(fail={"status": 503})
    load(site.url("model.onnx"), publish(tmp_path, weights(1)), cache=cache)


@each_layout
def test_the_version_seen_last_is_used(serve, tmp_path, cache, location):
    site = serve(tmp_path)
    for version in range(3):
        expected = publish(
            tmp_path, weights(version), location, keep_model=bool(location and version)
        )
        load(site.url("model.onnx"), expected, cache=cache)
    site.configure(**DOWN)
    load(site.url("model.onnx"), expected, cache=cache)


def test_a_rollback_is_followed(serve, tmp_path, cache):
    site = serve(tmp_path)
    versions = [publish(tmp_path / str(n), weights(n)) for n in range(2)]
    for version in (0, 1, 0):
        site.configure(fail=redirect(f"/{version}/model.onnx"))
        load(site.url("latest.onnx"), versions[version], cache=cache)
    site.configure(**failing(500))
    load(site.url("latest.onnx"), versions[0], cache=cache)


@each_layout
@pytest.mark.parametrize("names", [[], ["table", "first", "bias", "last"]])
def test_a_whole_version_beats_a_newer_part(serve, tmp_path, cache, expected, location, names):
    site = serve(tmp_path)
    url = site.url("model.onnx")
    load(url, expected, cache=cache)
    publish(tmp_path, weights(1), location, keep_model=bool(location))
    with onnxfs.open(url, cache=cache) as model:
        model.read(names)
    site.configure(**DOWN)
    # Listing a small file may stream all of it.
    newest = [model for model in onnxfs.cached(cache) if model.is_whole]
    load(url, weights(len(newest) - 1), cache=cache)
    open_and_read(url, weights(len(newest) - 1), cache=cache)
    assert len(newest) == 1 or not location


def test_padding_that_was_never_fetched_is_not_needed(serve, tmp_path, cache):
    site = serve(tmp_path)
    for version in range(2):
        values = np.full(1000, version, "f4")
        write(tmp_path / "data", bytes(500_000) + values.tobytes())
        stored = stored_in("./data", offset=500_000, length=4000)
        write(tmp_path / "model.onnx", model_of(tensor("w", FLOAT, [1000], stored)))
        (onnxfs.load_weights if version else onnxfs.prefetch)(site.url("model.onnx"), cache=cache)
    site.configure(**DOWN)
    load(site.url("model.onnx"), {"w": values}, cache=cache)


def test_files_that_were_not_seen_together_are_not_mixed(serve, tmp_path, cache):
    site = serve(tmp_path)
    url = site.url("model.onnx")
    for version, name in enumerate(["first", "second"]):
        publish(tmp_path, weights(version), "{}.data", keep_model=bool(version))
        with onnxfs.open(url, cache=cache) as model:
            model.read([name])
    site.configure(**DOWN)
    for version, name in enumerate(["first", "second"]):
        with onnxfs.open(url, cache=cache) as model:
            assert np.array_equal(model.read([name])[name], weights(version)[name])
            with pytest.raises(onnxfs.TransportError, match="not in the cache"):
                model.read(["first", "second"])


def test_held_data_is_not_mixed_with_that_of_a_host_that_is_back(serve, tmp_path, cache):
    publish(tmp_path, weights(), "{}.data")
    site = serve(tmp_path)
    with onnxfs.open(site.url("model.onnx"), cache=cache) as model:
        model.read(["first"])
    site.configure(**DOWN)
    with onnxfs.open(site.url("model.onnx"), cache=cache) as model:
        model.read(["first"])
        publish(tmp_path, weights(1), "{}.data", keep_model=True)
        site.configure(cut=None)
        with pytest.raises(onnxfs.SourceChangedError):
            model.read(["second"])


@pytest.mark.parametrize("way", ["base", "files"])
def test_local_data_is_not_given_to_an_older_model(serve, tmp_path, cache, external, way):
    site = serve(tmp_path)
    local = {way: tmp_path if way == "base" else {"model.data": tmp_path / "model.data"}}
    load(site.url("model.onnx"), external, cache=cache)
    site.configure(**DOWN)
    load(site.url("model.onnx"), external, cache=cache, **local)
    site.configure(cut=None)
    reordered = publish(tmp_path, dict(reversed(external.items())), "model.data")
    load(site.url("model.onnx"), reordered, cache=cache, **local)
    site.configure(**DOWN)
    with pytest.raises(onnxfs.TransportError, match="older version"):
        onnxfs.load_weights(site.url("model.onnx"), cache=cache, **local)


def test_only_the_host_of_the_data_is_down(serve, tmp_path, cache, external):
    site, data = serve(tmp_path), serve(tmp_path)
    load(site.url("model.onnx"), external, cache=cache, base=data.url())
    data.configure(**DOWN)
    load(site.url("model.onnx"), external, cache=cache, base=data.url())
    publish(tmp_path, weights(1), "model.data")
    with pytest.raises(onnxfs.TransportError):
        onnxfs.load_weights(site.url("model.onnx"), cache=cache, base=data.url())


def test_rows_that_are_held_and_rows_that_are_not(serve, tmp_path, cache, external):
    site = serve(tmp_path)
    url = site.url("model.onnx")
    rows(url, cache, 10)
    site.configure(**DOWN)
    assert np.array_equal(rows(url, cache, 10), external["table"][10:12])
    with onnxfs.open(url, cache=cache) as model:
        with pytest.raises(onnxfs.TransportError, match="not in the cache"):
            model.initializers["table"][900]
        site.configure(cut=None)
        assert_same(model.read(), external)


def test_a_slow_host_with_a_new_version_is_reached_in_the_end(serve, tmp_path, cache, monkeypatch):
    publish(tmp_path, weights(), "model.data")
    site = serve(tmp_path)
    rows(site.url("model.onnx"), cache, 10)
    expected = publish(tmp_path, weights(1), "model.data")
    monkeypatch.setattr(outage, "HEADER_TIMEOUT", 0.01)
    site.configure(latency_ms=200)
    with pytest.raises(onnxfs.SourceChangedError):
        load(site.url("model.onnx"), expected, cache=cache)
    load(site.url("model.onnx"), expected, cache=cache)


@pytest.mark.parametrize("vary", [{}, {"Vary": "X-Variant"}])
def test_a_variant_serves_only_the_request_that_got_it(serve, tmp_path, cache, vary):
    site = serve(tmp_path, headers=vary)
    choices = [("", {"X-Variant": "hunter1"}), ("", {"X-Variant": "hunter2"}), ("?f=hunter3", {})]
    for version, (query, headers) in enumerate(choices):
        expected = publish(tmp_path, weights(version))
        load(site.url(f"model.onnx{query}"), expected, cache=cache, headers=headers)
    site.configure(**DOWN)
    for version, (query, headers) in enumerate(choices):
        load(site.url(f"model.onnx{query}"), weights(version), cache=cache, headers=headers)
    with pytest.raises(onnxfs.TransportError):
        onnxfs.open(site.url("model.onnx"), cache=cache)
    stored = [path for path in cache.rglob("*") if path.is_file()]
    assert not any(b"hunter" in bytes(path) + path.read_bytes() for path in stored)


@pytest.mark.parametrize("name", ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"])
def test_the_hubs_offline_mode(serve, tmp_path, cache, external, monkeypatch, name):
    hub, other = serve(tmp_path, hub="owner/repo", redirect="by-size"), serve(tmp_path)
    monkeypatch.setenv("HF_ENDPOINT", hub.origin)
    monkeypatch.setenv(name, "0")
    url = "hf://owner/repo/model.onnx"
    onnxfs.prefetch(url, cache=cache, headers={"Authorization": "Bearer secret"})
    monkeypatch.setenv(name, "yes")
    hub.reset()
    load(url, external, cache=cache)
    for options in ({}, {"cache": tmp_path / "empty"}):
        with pytest.raises(onnxfs.TransportError, match=name):
            onnxfs.open(url, **options)
    assert not hub.requests
    load(other.url("model.onnx"), external)


WHOLE_ONLY = [
    {"ignore_range": True},
    {"gzip": "whole"},
    {"gzip": "ranges"},
    {"ignore_range": True, "etag": None},
    {"ignore_range": True, "etag": None, "last_modified": False},
]


@pytest.mark.parametrize("host", [{}, *WHOLE_ONLY], ids=str)
@pytest.mark.parametrize("size", [0, 1_100_000])
def test_a_file_beside_the_model(serve, tmp_path, cache, host, size):
    site = serve(tmp_path, **host)
    with warnings.catch_warnings(action="error"):
        for version in (0, 1, 1):
            data = weights(version)["table"].tobytes()[:size]
            write(tmp_path / "tokenizer.json", data)
            assert onnxfs.read_bytes(site.url("tokenizer.json"), cache=cache) == data
        site.configure(**failing(502))
        assert onnxfs.read_bytes(site.url("tokenizer.json"), cache=cache) == data


def test_a_file_that_changes_within_the_second_of_its_date(serve, tmp_path, cache):
    url = serve(tmp_path, ignore_range=True, etag=None).url("config.json")
    for data in (b"1", b"2", b"3"):
        (tmp_path / "config.json").write_bytes(data)
        assert onnxfs.read_bytes(url, cache=cache) == data


@pytest.mark.filterwarnings("ignore:.*byte ranges")
@pytest.mark.parametrize("host", WHOLE_ONLY[1:4], ids=str)
def test_a_model_from_a_host_without_ranges(serve, tmp_path, cache, expected, host):
    site = serve(tmp_path, **host)
    onnxfs.prefetch(site.url("model.onnx"), cache=cache)
    for _ in range(2):
        with onnxfs.open(site.url("model.onnx"), cache=cache) as model:
            assert_same(model.read(), expected)
            assert model.stats.bytes <= 2
        site.configure(**DOWN)


def test_a_damaged_manifest_is_a_miss(serve, tmp_path, cache, single):
    site = serve(tmp_path)
    load(site.url("model.onnx"), single, cache=cache)
    (path,) = cache.rglob("manifest.*")
    path.write_bytes(path.read_bytes().replace(b"false", b"true"))
    assert [model.source for model in onnxfs.cached(cache)] == [None]
    site.reset()
    load(site.url("model.onnx"), single, cache=cache)
    assert site.bytes_sent == 1
    site.configure(**DOWN)
    load(site.url("model.onnx"), single, cache=cache)


def test_listing_and_dropping_one_model(serve, tmp_path, cache, external, call):
    shared = model_of(tensor("w", FLOAT, [4], stored_in("model.data", offset=0, length=16)))
    write(tmp_path / "shares.onnx", shared)
    write(tmp_path / "config.json", b"{}")
    publish(tmp_path / "listed", random_weights({"w": (10,)}), "model.data")
    site = serve(tmp_path)
    onnxfs.prefetch(site.url("model.onnx?token=secret"), cache=cache)
    onnxfs.prefetch(site.url("shares.onnx"), cache=cache)
    onnxfs.read_bytes(site.url("config.json"), cache=cache)
    onnxfs.open(site.url("listed/model.onnx"), cache=cache).close()

    def listing():
        return {m.source.removeprefix(site.url()): m for m in call(onnxfs.cached, cache)}

    assert {name: (model.files, model.is_whole) for name, model in listing().items()} == {
        "model.onnx": (("model.data",), True),
        "shares.onnx": (("model.data",), True),
        "config.json": ((), True),
        "listed/model.onnx": ((), False),
    }
    assert listing()["shares.onnx"].nbytes == len(shared) + (tmp_path / "model.data").stat().st_size
    call(onnxfs.clear_cache, cache, site.url("model.onnx?token=other"))
    assert "model.onnx" in listing()
    call(onnxfs.clear_cache, cache, site.url("model.onnx"))
    assert "model.onnx" not in listing()
    assert listing()["shares.onnx"].is_whole
    call(onnxfs.clear_cache, cache, source=site.url("shares.onnx"))
    assert sum(path.stat().st_size for path in cache.rglob("*-*-*")) < 1000
    for arguments in ([site.url("model.onnx")], [cache, tmp_path / "model.onnx"]):
        with pytest.raises(ValueError, match="source="):
            call(onnxfs.clear_cache, *arguments)


@pytest.mark.filterwarnings("ignore:The host of")
@pytest.mark.parametrize("cut", [False, True], ids=["a page", "half a model"])
def test_a_newer_file_that_is_no_model_is_passed_over(serve, tmp_path, cache, single, cut):
    site = serve(tmp_path)
    url, path = site.url("model.onnx"), tmp_path / "model.onnx"
    load(url, single, cache=cache)
    write(path, path.read_bytes()[:100_000] if cut else b"<!doctype html><p>Back soon")
    with pytest.raises(onnxfs.FormatError):
        onnxfs.load_weights(url, cache=cache)
    site.configure(**DOWN)
    load(url, single, cache=cache)


@pytest.mark.parametrize("visit", [onnxfs.open, onnxfs.load_weights])
def test_a_download_that_was_interrupted(serve, tmp_path, cache, single, visit):
    site = serve(tmp_path)
    url = site.url("model.onnx")
    load(url, single, cache=cache)
    for entry in cache.glob("*/*/*-*-*"):
        if not entry.name.startswith("0-"):
            entry.unlink()
    site.configure(**DOWN)
    with pytest.raises(onnxfs.TransportError, match="not in the cache"):
        visit(url, cache=cache)
    site.configure(cut=None)
    load(url, single, cache=cache)
