"""What becomes of the files that were there before."""

import os
import shutil
import stat
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
import pytest

import onnxfs
from tests.save.models import listing, version, version_at

PAIR = ["model.onnx", "model.onnx.data"]


def test_saving_over_its_own_files_leaves_the_open_model_and_its_arrays(call, path):
    onnxfs.save(version(1), path)
    with onnxfs.open(path) as model:
        mapped = model.read(copy=False)
        call(onnxfs.save, model, path, replace={"w0": np.zeros(1000, np.float32)})
        assert (mapped["w0"] == 1).all()
        assert (model.read()["w0"] == 1).all()
    assert [array[0] for array in onnxfs.load_weights(path).values()] == [0, 2, 3]
    assert listing(path.parent) == PAIR


def test_only_the_old_models_shards_are_removed(path):
    onnxfs.save(version(1), path, max_shard_size=4000)
    strangers = ["model-00001-of-00009.onnx.data", "notes.txt"]
    for name in strangers:
        path.with_name(name).write_text("keep")
    onnxfs.save(version(2), path)
    assert listing(path.parent) == sorted(PAIR + strangers)


def test_data_that_is_not_named_after_the_model_is_left(path):
    onnx.save(version(1), path, save_as_external_data=True, location="shared.bin")
    onnxfs.save(version(2), path)
    assert listing(path.parent) == [*PAIR, "shared.bin"]


@pytest.mark.parametrize("keep", [shutil.copy, os.rename])
@pytest.mark.parametrize("embed", [False, True])
def test_data_that_another_model_uses_is_left(path, keep, embed):
    onnxfs.save(version(1), path)
    keep(path, backup := path.with_name("model.onnx.bak"))
    for number in (2, 3):
        _, *data = onnxfs.save(version(number), path, embed=embed)
        assert data == ([] if embed else [f"{path}.1.data"])
        assert (version_at(backup), version_at(path)) == (1, number)


def test_the_source_keeps_its_data_whatever_it_is_called(path):
    onnxfs.save(version(1), path)
    source = path.rename(path.with_name("net.pb"))
    onnxfs.save(source, path, replace={"w0": np.zeros(1000, np.float32)})
    assert version_at(source) == 1


def test_a_data_file_or_folder_is_no_destination(path):
    onnxfs.save(version(1), path)
    with pytest.raises(FileExistsError, match=r"holds the data of 'model\.onnx'"):
        onnxfs.save(version(2), f"{path}.data")
    with pytest.raises(FileExistsError, match="is a folder"):
        onnxfs.save(version(2), path.parent)
    with pytest.raises(ValueError, match=r"is a folder\. Name the file"):
        onnxfs.save(version(2), f"{path.parent}/")
    with pytest.raises(ValueError, match="cannot name a model file"):
        onnxfs.save(version(2), f"{path.parent}/..")
    with pytest.raises(onnxfs.UnsupportedError, match="URL"):
        onnxfs.save(version(2), "hf://owner/repo/model.onnx")
    assert version_at(path) == 1


@pytest.mark.parametrize("content", [b"", b"not a model"])
def test_a_file_that_is_no_model_is_replaced_if_it_is_named(path, content):
    path.write_bytes(content)
    onnxfs.save(version(1), path)
    assert version_at(path) == 1


@pytest.mark.parametrize("name", ["m.ort", "m.ORT", "m.onnx.json", "m.txtpb", "m.onnxtxt"])
def test_a_name_of_another_format_is_refused(path, name):
    with pytest.raises(ValueError, match="would read it as"):
        onnxfs.save(version(1), path.with_name(name))
    assert listing(path.parent) == []


def test_onnx_loads_every_name_that_is_accepted(path):
    for ending in onnx.serialization.registry._extension_to_format:
        with suppress(ValueError):
            onnxfs.save(version(1), path.with_suffix(ending))
    models = [file for file in path.parent.iterdir() if file.suffix != ".data"]
    assert list(map(version_at, models)) == [1, 1]


def test_missing_folders_are_made(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert onnxfs.save(version(1), "a/b/m") == ["a/b/m", "a/b/m.data"]
    assert version_at("a/b/m") == 1
    with pytest.raises(OSError, match="Cannot save 'a/b/m/c/x'"):
        onnxfs.save(version(1), "a/b/m/c/x")


@pytest.mark.parametrize("link", ["symlink", pytest.param("link", marks=pytest.mark.native)])
def test_links_are_replaced_and_not_written_through(tmp_path, path, link):
    onnxfs.save(version(1), original := tmp_path / "blobs" / "model.onnx")
    for name in PAIR:
        getattr(os, link)(original.with_name(name), path.with_name(name))
    onnxfs.save(version(2), path)
    assert (version_at(original), version_at(path)) == (1, 2)
    assert not any(file.is_symlink() for file in path.parent.iterdir())


def test_a_link_to_the_model_follows_it(path):
    onnxfs.save(version(1), path)
    (latest := path.with_name("latest.onnx")).symlink_to(path.name)
    assert onnxfs.save(version(2), path)[1] == f"{path}.data"
    assert version_at(latest) == 2


@pytest.mark.native
def test_permissions_are_ordinary_and_a_private_model_stays_private(path):
    def modes():
        return {stat.S_IMODE(os.lstat(file).st_mode) for file in onnxfs.save(version(1), path)}

    path.with_name("ordinary").touch()
    assert modes() == {stat.S_IMODE(path.with_name("ordinary").stat().st_mode)}
    path.chmod(0o600)
    assert modes() == {0o600}


@pytest.mark.parametrize("embed", [False, True])
def test_the_data_of_an_input_from_elsewhere_is_left(path, tmp_path, embed):
    onnxfs.save(version(1), path)
    graph = shutil.copy(path, tmp_path / "graph.onnx")
    zeros = {"w0": np.zeros(1000, np.float32)}
    with onnxfs.open(graph, base=path.parent) as model:
        onnxfs.save(model, path, replace=zeros, embed=embed)
    assert (onnxfs.load_weights(path)["w0"] == 0).all()
    assert (onnxfs.load_weights(graph, base=path.parent)["w0"] == 1).all()


def test_an_inputs_data_in_a_sub_folder_is_no_destination(tmp_path):
    (tmp_path / "sub").mkdir()
    top = tmp_path / "top.onnx"
    onnx.save(version(1), top, save_as_external_data=True, location="sub/w.bin")
    with pytest.raises(FileExistsError, match=r"holds the data of '\.\./top\.onnx'"):
        onnxfs.save(top, tmp_path / "sub" / "w.bin")
    assert version_at(top) == 1


def test_an_input_named_like_the_new_data_is_left(tmp_path):
    onnx.save(version(1), tmp_path / "net.data", format="protobuf")
    onnxfs.save(tmp_path / "net.data", tmp_path / "net")
    assert (onnxfs.load_weights(tmp_path / "net.data")["w0"] == 1).all()


@pytest.mark.parametrize("embed", [False, True])
def test_an_edited_proto_is_saved_over_the_files_it_refers_to(path, embed):
    onnxfs.save(version(1), path, embed=embed)
    with onnxfs.open(path) as model:
        proto = model.to_onnx(weights=False)
    with onnxfs.open(proto, base=path.parent) as edited:
        onnxfs.save(edited, path)
    assert version_at(path) == 1
    assert listing(path.parent) == PAIR


@pytest.mark.parametrize("pasted", ['"{}"', " {}\n", "file://{}"])
def test_a_pasted_path_is_the_file_that_open_would_take(path, pasted):
    onnxfs.save(version(1), pasted.format(path))
    assert version_at(path) == 1


@pytest.mark.parametrize("make", [Path.touch, lambda link: link.symlink_to("gone")])
def test_a_folder_that_is_none_is_named(path, make):
    make(path)
    with pytest.raises(NotADirectoryError, match=r"model\.onnx' is not a folder"):
        onnxfs.save(version(1), path / "inner.onnx")


@pytest.mark.native
@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_data_gets_a_name_that_onnx_can_read(path):
    latin = path.with_name(os.fsdecode(b"caf\xe9.onnx"))
    for number in (1, 2):
        onnxfs.save(version(number), latin)
    assert (version_at(latin), listing(path.parent)) == (2, ["caf_.onnx.data", latin.name])
    with pytest.raises(ValueError, match="cannot name the data"):
        onnxfs.save(version(1), path, data_name=latin.stem)


@pytest.mark.native
def test_an_absolute_path_needs_no_working_directory(tmp_path, path, monkeypatch):
    (gone := tmp_path / "gone").mkdir()
    monkeypatch.chdir(gone)
    gone.rmdir()
    onnxfs.save(version(1), path)
    assert version_at(path) == 1
