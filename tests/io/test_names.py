"""Paths as people paste them, mounted names, and errors that name their cause."""

import errno
import gzip
import io
import os
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

import onnxfs
from onnxfs._io.paths import from_file_url
from tests.io.contract import assert_weights
from tests.io.samples import BIAS, SOUND, one_tensor, stored, write
from tests.support.encoding import model_of
from tests.support.runtime import IN_PYODIDE

DATA = BIAS.tobytes()
OTHER = bytes(len(DATA))


@pytest.fixture
def mount():
    with ExitStack() as mounts:

        def mount_for_test(name, source):
            onnxfs.mount(name, source)
            mounts.callback(onnxfs.unmount, name)

        yield mount_for_test


def reads_bias(source, **options):
    return np.array_equal(onnxfs.load_weights(source, **options)["w"], BIAS)


@pytest.mark.parametrize(
    "pasted",
    [
        "{root}/My Models (1)/model.onnx\n",
        '"{root}/My Models (1)/model.onnx"',
        " '{root}/My Models (1)/model.onnx' ",
        "\u201c{root}/My Models (1)/model.onnx\u201d",
        "\u202a{root}/My Models (1)/model.onnx",
        "{root}/My\\ Models\\ \\(1\\)/model.onnx ",
        "~/My Models (1)/model.onnx",
        "My Models (1)//./model.onnx",
        ".\\My Models (1)\\model.onnx",
        "file://{root}/My%20Models%20(1)/model.onnx",
        "FILE://localhost{root}/My Models (1)/model.onnx",
        "file:{root}/My%20Models%20(1)/model.onnx",
    ],
)
def test_a_pasted_path_opens(pasted, tmp_path, monkeypatch):
    write(tmp_path / "My Models (1)", SOUND)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert_weights(onnxfs.load_weights(pasted.format(root=tmp_path)))


@pytest.mark.parametrize("name", ["'m'", "m ", "a\\ b", "a?b#c", "file:m", "50%20"])
def test_an_odd_name_that_exists_is_taken_as_it_is(name, tmp_path, monkeypatch):
    write(tmp_path, {name: one_tensor("w"), "w": DATA, "m": b"", "a b": b""})
    monkeypatch.chdir(tmp_path)
    assert reads_bias(name)


@pytest.mark.parametrize("url", ["file:///C:/a%20b", "file://C:/a b", "file://localhost/C:/a b"])
def test_a_file_url_may_name_a_drive(url):
    assert from_file_url(url) == "C:/a b"


def test_a_file_url_on_another_host_is_not_the_local_file(tmp_path):
    with pytest.raises(onnxfs.MissingDataError):
        onnxfs.open(f"file://elsewhere{write(tmp_path, SOUND)}")


@pytest.mark.parametrize(
    ("name", "kind", "cause"),
    [
        ("onnx/modle.onnx", onnxfs.MissingDataError, "Did you mean 'model.onnx'"),
        ("example.invalid/m.onnx?key=secret", onnxfs.MissingDataError, r"m\.onnx'.*https://"),
        ("onnx/model.onnx/x", onnxfs.MissingDataError, "no file"),
        ("x" * 5000, onnxfs.MissingDataError, "xxx'"),
        ("a\0b", onnxfs.MissingDataError, "not a valid path|no file"),
        (".", onnxfs.FormatError, "directory.*: 'onnx/model.onnx'.$"),
        ("onnx/", onnxfs.FormatError, "directory.*: 'model.onnx'.$"),
        ("/dev/null", onnxfs.FormatError, "device"),
        (987, onnxfs.MissingDataError, "open for reading"),
        (None, TypeError, "Give a path"),
        (io.StringIO(), TypeError, '"rb"'),
    ],
    ids=lambda value: str(value)[:20] if isinstance(value, str) else "",
)
def test_a_failure_to_open_names_its_cause(name, kind, cause, folder, monkeypatch):
    write(folder / "onnx", SOUND | {"._model.onnx": b""})
    monkeypatch.chdir(folder)
    with pytest.raises(kind, match=cause):
        onnxfs.open(name)


def test_a_file_open_for_writing_is_refused(folder):
    with (
        write(folder, SOUND).open("ab") as file,
        pytest.raises(onnxfs.MissingDataError, match="open for reading"),
    ):
        onnxfs.open(file)


@pytest.mark.parametrize("within", ["", "sub/"])
def test_a_missing_data_file_suggests_the_near_match(within, folder):
    location, name = f"{within}model.onnx.data", f"{within}model.onnx_data"
    path = write(folder, {"model.onnx": one_tensor(location), name: DATA})
    with pytest.raises(onnxfs.MissingDataError, match=f"Did you mean '{name}'.*files="):
        onnxfs.load_weights(path)
    with pytest.raises(onnxfs.MissingDataError, match=f"Did you mean '{name}'"):
        onnxfs.load_weights(one_tensor(location), files={name: DATA})
    assert reads_bias(path, files={location: folder / name})


def test_a_hidden_file_is_never_suggested(folder):
    path = write(folder, {"model.onnx": one_tensor("_secrets"), ".secrets": DATA})
    with pytest.raises(onnxfs.MissingDataError, match="Put it beside the model"):
        onnxfs.load_weights(path)


def test_a_saved_page_is_not_taken_for_shorter_data(folder):
    page = b"<!DOCTYPE html>" + b" " * 50_000
    with pytest.raises(onnxfs.FormatError, match="HTML"):
        onnxfs.load_weights(write(folder, {"model.onnx": one_tensor("w"), "w": page}))


def test_a_wrapped_file_gives_its_own_bytes(folder):
    write(folder, {"model.gz": gzip.compress(one_tensor("w")), "w": DATA})
    with gzip.open(folder / "model.gz") as file:
        assert reads_bias(file, base=folder)


def test_a_stream_that_was_closed_too_soon_is_named():
    with io.BytesIO(DATA) as stream:
        opened = onnxfs.open(one_tensor("w"), files={"w": stream})
    with pytest.raises(onnxfs.SourceChangedError, match="Keep it open"):
        opened.read()


def test_files_come_before_the_directory_and_mounts_after_it(folder, mount):
    mount("w", OTHER)
    path = write(folder, {"model.onnx": one_tensor("w"), "w": DATA})
    assert reads_bias(path)
    assert not reads_bias(path, files={Path("./w"): OTHER})
    mount(Path("models/a.onnx"), path)
    assert reads_bias("models/a.onnx")


def test_a_model_with_a_directory_never_reads_mounted_data(tmp_path, mount, serve):
    path = write(tmp_path, {"model.onnx": one_tensor("w")})
    mount("w", OTHER)
    for source, base in [
        (path, None),
        (serve(tmp_path).url(path.name), None),
        (one_tensor("w"), tmp_path),
    ]:
        with pytest.raises(onnxfs.MissingDataError) as caught:
            onnxfs.load_weights(source, base=base)
        assert caught.value.errno == errno.ENOENT
        assert caught.value.filename.endswith("w")
    mount("a/model.onnx", path)
    assert not reads_bias("a/model.onnx")


@pytest.mark.parametrize("ignore_range", [False, True])
@pytest.mark.parametrize(
    "page", [b"<!doctype html>", b"\n<script src=a>", b'<?xml version="1.0"?>']
)
@pytest.mark.filterwarnings("ignore:The host")
def test_a_page_served_for_a_missing_data_file_is_not_weights(page, ignore_range, tmp_path, serve):
    content = model_of(stored("w", "w", offset=2000))
    write(tmp_path, {"model.onnx": content, "w": page + b" " * 5000})
    with pytest.raises(onnxfs.FormatError, match="not the model's data"):
        onnxfs.load_weights(serve(tmp_path, ignore_range=ignore_range).url("model.onnx"))


def test_base_replaces_a_mounted_models_siblings(folder, mount):
    mount("a/model.onnx", one_tensor("w"))
    mount("a/w", OTHER)
    write(folder, {"w": DATA})
    assert reads_bias("a/model.onnx", base=folder)


def test_a_file_can_be_mounted_in_answer_to_the_error():
    with onnxfs.open(one_tensor("w")) as opened:
        with pytest.raises(onnxfs.MissingDataError):
            opened.read()
        onnxfs.mount("./w", DATA)
        opened.read()
        onnxfs.unmount("w")
        assert np.array_equal(opened.read()["w"], BIAS)
    with pytest.raises(onnxfs.MissingDataError, match="Nothing is mounted"):
        onnxfs.unmount("w")


def test_a_wrong_name_lists_the_models_in_files():
    with pytest.raises(onnxfs.MissingDataError, match=r"files=.*'onnx/a\.onnx'"):
        onnxfs.open("a.onnx", files={"onnx/a.onnx": b""})


def test_a_caller_can_do_without_the_file_system(folder, mount):
    path = os.fspath(write(folder, SOUND))
    with pytest.raises(onnxfs.MissingDataError, match="not mounted"):
        onnxfs.open(path, file_system=False)
    for name, content in SOUND.items():
        mount(name, content)
    assert_weights(onnxfs.load_weights("model.onnx", file_system=False))


def test_without_a_file_system_mounts_come_before_urls(tmp_path, mount, serve):
    write(tmp_path, {"model.onnx": one_tensor("w"), "w": OTHER})
    mount("w", DATA)
    url = serve(tmp_path).url("model.onnx")
    assert reads_bias(url, file_system=False)
    assert not reads_bias(url)


def test_the_environment_is_described():
    native = not IN_PYODIDE
    assert onnxfs.environment() == ("native" if native else "node", True, True, native, native)
