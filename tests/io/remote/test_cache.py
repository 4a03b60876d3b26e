import asyncio
import errno
from hashlib import sha256
from zlib import crc32

import pytest

import onnxfs
from onnxfs._io.cache.folder_store import FolderStore
from onnxfs._io.remote.source import RemoteSource
from tests.io.remote.hosts import load, load_async, open_and_read, redirect
from tests.io.remote.models import assert_same, publish, random_weights, weights
from tests.support.runtime import run_async

each_way = pytest.mark.parametrize("read", [open_and_read, load])


def entries(cache):
    return [path for path in cache.rglob("*-*-*") if path.is_file()]


def assert_one_small_request_per_file(site):
    paths = [request.path for request in site.requests]
    assert len(paths) == len(set(paths))
    assert site.bytes_sent <= len(paths)


@each_way
@pytest.mark.parametrize("location", [None, "model.data", "{}.data"])
@pytest.mark.parametrize("host", [{}, {"etag": None}], ids=["etag", "date"])
def test_a_second_read_comes_from_the_cache(serve, tmp_path, cache, location, read, host):
    arrays = {name: array for name, array in weights().items() if array.size}
    expected = publish(tmp_path, arrays, location)
    site = serve(tmp_path, **host)
    read(site.url("model.onnx"), expected, cache=cache)
    site.reset()
    read(site.url("model.onnx"), expected, cache=cache)
    assert_one_small_request_per_file(site)


def test_what_was_loaded_can_be_opened(serve, tmp_path, cache, expected):
    site = serve(tmp_path)
    load(site.url("model.onnx"), expected, cache=cache)
    site.reset()
    open_and_read(site.url("model.onnx"), expected, cache=cache)
    assert_one_small_request_per_file(site)


def test_a_new_version_is_fetched(serve, tmp_path, cache, expected, location):
    url = serve(tmp_path).url("model.onnx")
    load(url, expected, cache=cache)
    load(url, publish(tmp_path, weights(1), location, keep_model=bool(location)), cache=cache)


def test_a_cached_model_is_not_mixed_with_newer_data(serve, tmp_path, cache, external):
    url = serve(tmp_path).url("model.onnx")
    load(url, external, cache=cache)
    with onnxfs.open(url, cache=cache) as model:
        load(url, publish(tmp_path, weights(1), "model.data"), cache=cache)
        with pytest.raises(onnxfs.SourceChangedError):
            model.read()


def test_a_file_without_validators_is_not_kept(serve, tmp_path, cache, single):
    load(serve(tmp_path, etag=None, last_modified=False).url("model.onnx"), single, cache=cache)
    assert not entries(cache)


def test_a_fresh_signature_hits_and_is_not_stored(serve, tmp_path, cache, single):
    site = serve(tmp_path)
    load(site.url("model.onnx?X-Amz-Signature=hunter1"), single, cache=cache)
    site.reset()
    load(site.url("model.onnx?X-Amz-Signature=hunter2"), single, cache=cache)
    assert_one_small_request_per_file(site)
    assert not any("hunter" in str(p) or b"hunter" in p.read_bytes() for p in entries(cache))


def test_the_cache_does_not_stand_in_for_a_login(serve, tmp_path, cache, single):
    url = serve(tmp_path, token="secret").url("model.onnx")
    load(url, single, cache=cache, headers={"Authorization": "Bearer secret"})
    with pytest.raises(onnxfs.TransportError, match="401"):
        onnxfs.open(url, cache=cache)


@each_way
@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(path.read_bytes()[::-1] if path.stat().st_size > 1 else b"?"),
        lambda path: path.write_bytes(b""),
        lambda path: path.unlink(),
    ],
    ids=["scrambled", "emptied", "removed"],
)
def test_a_damaged_entry_is_fetched_again(serve, tmp_path, cache, expected, read, damage):
    site = serve(tmp_path)
    read(site.url("model.onnx"), expected, cache=cache)
    for path in entries(cache):
        damage(path)
    read(site.url("model.onnx"), expected, cache=cache)
    site.reset()
    read(site.url("model.onnx"), expected, cache=cache)
    assert_one_small_request_per_file(site)


def test_a_full_disk(serve, tmp_path, cache, expected, monkeypatch):
    def put(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(FolderStore, "put", put)
    open_and_read(serve(tmp_path).url("model.onnx"), expected, cache=cache)


def test_a_cache_that_is_no_folder(serve, tmp_path, expected):
    open_and_read(serve(tmp_path).url("model.onnx"), expected, cache=tmp_path / "model.onnx")


def test_concurrent_writers_and_a_clearer(serve, tmp_path, cache, expected):
    url = serve(tmp_path).url("model.onnx")

    async def clear():
        for _ in range(5):
            await asyncio.sleep(0.01)
            await onnxfs.clear_cache_async(cache)

    async def contend():
        await asyncio.gather(clear(), *(load_async(url, expected, cache=cache) for _ in range(4)))

    run_async(contend())
    open_and_read(url, expected, cache=cache)


def test_the_least_recently_used_file_goes_first(serve, tmp_path, cache, monkeypatch):
    monkeypatch.setenv("ONNXFS_CACHE_BYTES", "1000000")
    models = {name: publish(tmp_path / name, random_weights({"w": (100_000,)})) for name in "abc"}
    site = serve(tmp_path)

    def is_hit(name):
        site.reset()
        load(site.url(f"{name}/model.onnx"), models[name], cache=cache)
        run_async(asyncio.sleep(0.02))  # The dates of folders are no finer than the system's tick.
        return site.bytes_sent == 1

    assert [is_hit(name) for name in "abacab"] == [False, False, True, False, True, False]
    assert sum(path.stat().st_size for path in entries(cache)) <= 1_000_000


def test_models_that_are_open_together_share_the_bound(serve, tmp_path, cache, monkeypatch):
    monkeypatch.setenv("ONNXFS_CACHE_BYTES", "1000000")
    shapes = {f"t{n}": (50_000,) for n in range(4)}
    site = serve(tmp_path)
    models = []
    for name in "abc":
        expected = publish(tmp_path / name, random_weights(shapes), "model.data")
        models.append(onnxfs.open(site.url(f"{name}/model.onnx"), cache=cache))
    for name in shapes:
        for model in models:
            assert_same(model.read([name]), {name: expected[name]})
    for model in models:
        model.close()
    assert sum(path.stat().st_size for path in entries(cache)) <= 1_000_000


def test_a_file_past_the_bound_is_read_all_the_same(serve, tmp_path, cache, single, monkeypatch):
    monkeypatch.setenv("ONNXFS_CACHE_BYTES", "500000")
    load(serve(tmp_path).url("model.onnx"), single, cache=cache)
    assert sum(path.stat().st_size for path in entries(cache)) <= 500_000


def test_the_default_cache_and_clearing_it(serve, tmp_path, cache, single, monkeypatch, call):
    monkeypatch.setenv("ONNXFS_CACHE", str(cache))
    (cache / "notes.txt").write_text("mine")
    load(serve(tmp_path).url("model.onnx"), single, cache=True)
    assert {path.relative_to(cache).parts[0] for path in entries(cache)} == {"onnxfs-v1"}
    call(onnxfs.clear_cache)
    assert [path.name for path in cache.rglob("*") if path.is_file()] == ["notes.txt"]


def test_loading_a_partly_cached_model_takes_few_requests(serve, tmp_path, cache):
    expected = publish(tmp_path, random_weights({f"w{n}": (80_000,) for n in range(40)}))
    site = serve(tmp_path)
    with onnxfs.open(site.url("model.onnx"), cache=cache) as model:
        model.read(list(expected)[:20])
    site.reset()
    load(site.url("model.onnx"), expected, cache=cache)
    assert len(site.requests) <= 3
    assert site.bytes_sent < 21 * 320_000


SAME_VALIDATORS = {"ETag": '"same"', "Last-Modified": "Tue, 14 Nov 2023 22:13:20 GMT"}


@pytest.mark.parametrize("target", ["/{}/model.onnx", "/model.onnx?file={}"])
def test_a_redirect_that_leads_elsewhere_is_another_file(serve, tmp_path, cache, target):
    site = serve(tmp_path, headers=SAME_VALIDATORS)
    for version in range(2):
        expected = publish(tmp_path, weights(version))
        publish(tmp_path / str(version), expected)
        site.configure(fail=redirect(target.format(version)))
        load(site.url("latest.onnx"), expected, cache=cache)


def test_a_new_signature_on_the_same_target_hits(serve, tmp_path, cache, single):
    site = serve(tmp_path, redirect="signed")
    load(site.url("model.onnx"), single, cache=cache)
    site.reset()
    load(site.url("model.onnx"), single, cache=cache)
    assert_one_small_request_per_file(site)


@pytest.mark.parametrize("name", ["X-Variant", "Authorization"])
def test_a_header_that_the_host_varies_by_names_the_file(serve, tmp_path, cache, name):
    site = serve(tmp_path, headers=SAME_VALIDATORS | {"Vary": f"Origin, {name}"})
    choices = [{name: "a"}, {name: "b"}, {}]
    for version, headers in enumerate(choices):
        expected = publish(tmp_path, weights(version))
        load(site.url("model.onnx"), expected, cache=cache, headers=headers)
    site.reset()
    load(site.url("model.onnx"), weights(0), cache=cache, headers=choices[0] | {"X-Trace": "1"})
    assert_one_small_request_per_file(site)


@pytest.mark.parametrize("headers", [{"Cache-Control": "private, No-Store"}, {"Vary": "*"}])
@pytest.mark.parametrize("from_the_start", [False, True])
def test_what_the_host_forbids_is_not_kept(
    serve, tmp_path, cache, external, headers, from_the_start
):
    site = serve(tmp_path, headers=headers if from_the_start else {})
    with onnxfs.open(site.url("model.onnx"), cache=cache) as model:
        model.read(["bias"])
        before = [] if from_the_start else entries(cache)
        site.configure(headers=headers)
        assert_same(model.read(), external)
    assert entries(cache) == before


@pytest.mark.parametrize(
    ("vary", "is_served"), [(None, True), ("Accept-Encoding, Origin", True), ("X-Variant", False)]
)
def test_an_entry_of_the_first_release(serve, tmp_path, cache, single, vary, is_served):
    """It was named by URL, size and validators alone, so it serves only where those are enough."""
    site = serve(tmp_path, headers=SAME_VALIDATORS | {"Vary": vary})
    data, url = (tmp_path / "model.onnx").read_bytes(), site.url("model.onnx")
    key = repr((url, "", len(data), *SAME_VALIDATORS.values()))
    group = cache / "onnxfs-v1" / sha256(key.encode()).hexdigest()[:32]
    group.mkdir(parents=True)
    (group / f"0-{len(data)}-{crc32(data):08x}").write_bytes(data)
    load(url, single, cache=cache)
    assert (site.bytes_sent == 1) == is_served
    site.configure(cut={"times": None})
    load(url, single, cache=cache)


def test_blocks_are_written_and_entries_loaded_ahead(serve, tmp_path, cache, monkeypatch):
    monkeypatch.setattr(RemoteSource, "block_size", 3_000_000)
    expected = publish(tmp_path, random_weights({f"w{n}": (100_000,) for n in range(25)}))
    site = serve(tmp_path)
    onnxfs.prefetch(site.url("model.onnx"), cache=cache)
    (damaged,) = cache.rglob("6000000-*")
    damaged.write_bytes(bytes(size := damaged.stat().st_size))
    site.reset()
    assert_same(onnxfs.load_weights(site.url("model.onnx"), cache=cache), expected)
    assert size <= site.bytes_sent < size + 1000


def test_a_host_that_ignores_range_once_while_a_version_is_asked(serve, tmp_path, cache, single):
    site = serve(tmp_path, cut={"after": 0}, fail={"status": 200, "skip": 1})
    load(site.url("model.onnx"), single, cache=cache)
