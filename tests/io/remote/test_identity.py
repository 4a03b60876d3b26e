"""Whenever a model is published anew, a read gives one version or `SourceChangedError`."""

import asyncio

import numpy as np
import pytest

import onnxfs
from tests.io.remote.hosts import redirect
from tests.io.remote.models import assert_same, publish, random_weights, weights, write
from tests.support.runtime import run_async

pytestmark = pytest.mark.filterwarnings("ignore:The host of")


def changed():
    return pytest.raises(onnxfs.SourceChangedError, match="Open the model again")


@pytest.mark.parametrize(
    "later",
    [
        {},
        {"etag": None},
        {"last_modified": False},
        {"ignore_range": True},
        {"gzip": "whole"},
        {"gzip": "ranges", "last_modified": False},
        {"redirect": "signed"},
    ],
    ids=str,
)
def test_a_change_between_reads(serve, tmp_path, external, later):
    site = serve(tmp_path)
    with onnxfs.open(site.url("model.onnx")) as model:
        model.read(["bias"])
        publish(tmp_path, weights(1), "model.data", keep_model=True)
        site.configure(**later)
        with changed():
            model.read()


@pytest.mark.parametrize("later", [{}, {"ignore_range": True}, {"gzip": "ranges"}], ids=str)
@pytest.mark.parametrize("size", [10, 5_000_000])
def test_without_validators_the_size_tells(serve, tmp_path, external, later, size):
    site = serve(tmp_path, etag=None, last_modified=False)
    with onnxfs.open(site.url("model.onnx")) as model:
        model.read(["bias"])
        write(tmp_path / "model.data", bytes(size))
        site.configure(**later)
        with changed():
            model.read(["first"])


def test_a_validator_that_comes_late_is_pinned_too(serve, tmp_path, external):
    site = serve(tmp_path, etag=None, last_modified=False)
    with onnxfs.open(site.url("model.onnx")) as model:
        model.read(["bias"])
        site.configure(etag="strong")
        model.read(["last"])
        publish(tmp_path, weights(1), "model.data")
        with changed():
            model.read(["first"])


def test_a_file_that_is_withdrawn(serve, tmp_path, external):
    with onnxfs.open(serve(tmp_path).url("model.onnx")) as model:
        model.read(["bias"])
        (tmp_path / "model.data").unlink()
        with changed():
            model.read(["first"])


@pytest.mark.parametrize("host", [{}, {"redirect": "signed"}, {"ignore_range": True}], ids=str)
def test_republishing_before_a_data_file_is_touched(serve, tmp_path, external, host):
    with onnxfs.open(serve(tmp_path, **host).url("model.onnx")) as model:
        publish(tmp_path, weights(1), "model.data")
        for _ in range(2):
            with changed():
                model.initializers["table"][0]


@pytest.mark.parametrize("cached", [False, True])
def test_no_concurrent_read_slips_past_the_check(serve, tmp_path, external, cached):
    site = serve(tmp_path, latency_ms=20)

    async def read_late(table, delay):
        await asyncio.sleep(delay)
        return await table.numpy_async(0)

    async def read_all(table):
        reads = [read_late(table, step / 200) for step in range(12)]
        return await asyncio.gather(*reads, return_exceptions=True)

    with onnxfs.open(site.url("model.onnx"), cache=cached and tmp_path / "cache") as model:
        publish(tmp_path, weights(1), "model.data")
        outcomes = run_async(read_all(model.initializers["table"]))
    assert {type(outcome) for outcome in outcomes} == {onnxfs.SourceChangedError}


def test_new_weights_under_the_same_model_file(serve, tmp_path):
    publish(tmp_path, weights(), "{}.data")
    with onnxfs.open(serve(tmp_path).url("model.onnx")) as model:
        model.read(["first"])
        publish(tmp_path, weights(1), "{}.data", keep_model=True)
        with changed():
            model.read(["second"])


@pytest.mark.parametrize("host", [{}, {"last_modified": False}], ids=str)
def test_new_weights_in_only_some_files(serve, tmp_path, host):
    publish(tmp_path, weights(), "{}.data")
    with onnxfs.open(serve(tmp_path, **host).url("model.onnx")) as model:
        for name in ("first", "bias", "last"):
            model.read([name])
        tuned = {name: weights(1)[name] for name in ("first", "second")}
        publish(tmp_path, tuned, "{}.data", keep_model=True)
        with changed():
            model.read(["second"])


def test_the_file_that_was_asked_for_first_may_be_answered_last(serve, tmp_path):
    shapes = {"early": (10,), "late": (10,)}
    publish(tmp_path, random_weights(shapes), "{}.data")
    site = serve(
        tmp_path, fail={"status": 503, "path": "early.data", "headers": {"Retry-After": "0.3"}}
    )
    arrivals = []

    def republish(progress):
        arrivals.append(progress.file)
        if progress.file.endswith("late.data"):
            publish(tmp_path, random_weights(shapes, 1), "{}.data", keep_model=True)

    with changed():
        onnxfs.load_weights(site.url("model.onnx"), progress=republish)
    assert arrivals.index(site.url("late.data")) < arrivals.index(site.url("early.data"))


def test_a_cut_download_does_not_resume_in_another_version(serve, tmp_path, expected, location):
    site = serve(tmp_path, cut={"after": 1_000_000, "times": None})

    def republish(progress):
        if progress.offset:
            publish(tmp_path, weights(1), location)

    with changed():
        onnxfs.load_weights(site.url("model.onnx"), progress=republish)


@pytest.mark.parametrize("host", [{}, {"redirect": "signed"}], ids=str)
def test_replicas_with_etags_of_their_own(serve, tmp_path, expected, location, host):
    site = serve(tmp_path, replicas=3, **host)
    with onnxfs.open(site.url("model.onnx")) as model:
        for name in expected:
            assert_same(model.read([name]), {name: expected[name]})
        publish(tmp_path, weights(1), location)
        with changed():
            model.read()


@pytest.mark.parametrize("status", [404, 416])
@pytest.mark.parametrize("skip", range(3))
def test_one_stray_reply_is_no_change(serve, tmp_path, external, status, skip):
    site = serve(tmp_path)
    with onnxfs.open(site.url("model.onnx")) as model:
        site.configure(fail={"status": status, "skip": skip + (status == 404)})
        for name in ("bias", "last", "first"):
            assert_same(model.read([name]), {name: external[name]})


@pytest.mark.parametrize("host", [{}, {"ignore_range": True}, {"gzip": "ranges"}], ids=str)
@pytest.mark.parametrize("skip", range(3))
def test_one_stray_416_before_the_size_is_known(serve, tmp_path, external, host, skip):
    site = serve(tmp_path, fail={"status": 416, "skip": skip}, **host)
    assert_same(onnxfs.load_weights(site.url("model.onnx")), external)


def test_a_digest_stands_in_for_an_etag(serve, tmp_path, external):
    site = serve(tmp_path, etag=None, last_modified=False, headers={"Repr-Digest": "sha-256=:a:"})
    with onnxfs.open(site.url("model.onnx")) as model:
        model.read(["bias"])
        site.configure(headers={"Repr-Digest": "sha-256=:b:"})
        with changed():
            model.read(["first"])


def test_without_an_etag_a_redirect_elsewhere_is_a_change(serve, tmp_path):
    for version in range(2):
        publish(tmp_path / f"v{version}", weights(version))
    site = serve(tmp_path, etag=None, last_modified=False, fail=redirect("/v0/model.onnx"))
    with onnxfs.open(site.url("latest.onnx")) as model:
        (tmp_path / "v0" / "model.onnx").unlink()
        site.configure(fail=redirect("/v1/model.onnx"))
        with changed():
            model.read()


def test_a_commit_that_leaves_the_model_file_alone(serve, tmp_path, external, monkeypatch):
    site = serve(tmp_path, hub="owner/repo", redirect="signed")
    monkeypatch.setenv("HF_ENDPOINT", site.origin)
    with onnxfs.open("hf://owner/repo/model.onnx") as model:
        publish(tmp_path, weights(1), "model.data", keep_model=True)
        site.configure(revisions={"main": "b" * 40})
        with changed():
            model.read()


MOODS = [
    {"cut": {"after": 30_000, "times": 3}},
    {"cut": {"times": 2}},
    {"fail": {"status": 503}},
    {"max_range": 90_000},
    {"short_body": 500},
    {"shift_range": 4},
    {"chunked": True},
    {"ignore_range": True},
    {"gzip": "ranges"},
    {"redirect": "signed", "signed_uses": 1},
    {"etag": None},
]
CALM = {
    **dict.fromkeys(["cut", "fail", "max_range", "gzip", "redirect"]),
    **dict.fromkeys(["short_body", "shift_range", "chunked", "ignore_range"], 0),
    "etag": "strong",
}


@pytest.mark.parametrize("seed", range(12))
def test_any_sequence_of_replies_gives_the_first_version_or_an_error(
    serve, tmp_path, location, seed
):
    shapes = {f"t{n}": (n * 9000,) for n in range(8)}
    expected = publish(tmp_path, random_weights(shapes), location)
    random = np.random.default_rng(seed)
    site = serve(tmp_path)
    with onnxfs.open(site.url("model.onnx"), cache=seed % 2 == 1 and tmp_path / "cache") as model:
        model.read(["t1"])
        for step in range(8):
            first, second = random.choice(MOODS, 2)
            site.configure(**CALM | first | second)
            if step == 3 + seed % 5:
                publish(tmp_path, random_weights(shapes, 1), location)
            names = random.choice(list(shapes), 3, replace=False).tolist()
            try:
                found = model.read(names)
            except onnxfs.TransportError:
                assert (first | second).keys() & {"short_body", "shift_range"}
            except onnxfs.SourceChangedError:
                assert step >= 3 + seed % 5
            else:
                assert_same(found, {name: expected[name] for name in names})
    assert site.wait_idle()
