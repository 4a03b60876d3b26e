"""A save leaves alone every file that the model it replaces does not own."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import closing
from zlib import crc32

import onnx
import pytest

import onnxfs
from onnxfs._save.folder_destination import FolderDestination
from tests.save.models import listing, version, version_at

PAIR = ["model.onnx", "model.onnx.data"]
OTHERS = ["baseline.pb", "old", ".kept", "v1.data", "../top.onnx", "../../far.bin"]


@pytest.fixture
def path(tmp_path):
    (folder := tmp_path / "a" / "b").mkdir(parents=True)
    return folder / "model.onnx"


def refer(model, other, folder):
    """Write a model at `other` that uses the data in `folder` of the one at `model`."""
    proto = onnx.load(model, load_external_data=False)
    for tensor in proto.graph.initializer:
        location = tensor.external_data[0]
        location.value = os.path.relpath(folder / location.value, other.parent)
    other.write_bytes(proto.SerializeToString())


@pytest.mark.parametrize("name", OTHERS)
@pytest.mark.parametrize("is_shared", [False, True])
@pytest.mark.parametrize("options", [{}, {"embed": True}, {"max_shard_size": 4000}])
def test_data_that_another_model_uses_is_left(path, name, is_shared, options):
    onnxfs.save(version(1), path)
    refer(path, other := (path.parent / name).resolve(), path.parent)
    if not is_shared:
        path.unlink()
    for number in (2, 3):
        onnxfs.save(version(number), path, **options)
        assert (version_at(other), version_at(path)) == (1, number)


def test_a_file_of_no_known_model_is_left(call, path):
    (stranger := path.with_name("model.onnx.data")).write_text("keep")
    for number in (1, 2):
        assert call(onnxfs.save, version(number), path)[1] == f"{path}.1.data"
    assert (stranger.read_text(), version_at(path)) == ("keep", 2)
    assert listing(path.parent) == ["model.onnx", "model.onnx.1.data", "model.onnx.data"]


def test_a_name_that_another_model_misses_is_not_taken_from_it(path):
    onnxfs.save(version(1), path)
    shutil.copy(path, path.with_name("baseline.pb"))
    path.with_name("model.onnx.data").unlink()
    assert onnxfs.save(version(2), path)[1] == f"{path}.1.data"


def test_data_of_the_same_name_in_another_folder_is_no_obstacle(path):
    for folder in (path.parent.parent, path.parent, path.parent):
        onnxfs.save(version(1), folder / path.name)
    assert listing(path.parent) == PAIR


def test_a_model_above_is_found_through_a_linked_folder(tmp_path, path):
    onnxfs.save(version(1), path)
    refer(path, top := tmp_path / "a" / "top.onnx", path.parent)
    (tmp_path / "link").symlink_to(path.parent)
    onnxfs.save(version(2), tmp_path / "link" / path.name)
    assert (version_at(top), version_at(path)) == (1, 2)


def test_a_hidden_model_gets_data_that_is_not_hidden(path):
    hidden = path.with_name(".model.onnx")
    onnx.save(version(1), hidden, save_as_external_data=True, location=".model.onnx.data")
    onnxfs.save(version(2), path)
    onnxfs.save(version(3), hidden)
    assert listing(path.parent) == [".model.onnx", "_.model.onnx.data", *PAIR]
    assert onnxfs.load_weights(hidden)["w0"][0] == 3


def test_what_version_0_1_left_when_interrupted_opens_and_is_cleared(path):
    prefix = f".onnxfs-{crc32(b'model.onnx'):08x}-0123456789ab"
    onnx.save(version(1), path, save_as_external_data=True, location=f"{prefix}.0.data")
    path.with_name(f"{prefix}.journal").write_text(json.dumps(["model.onnx.data"]))
    for name in ("model.onnx.data", f"{prefix}.model", f"{prefix}.0.copy"):
        path.with_name(name).write_text("left")
    assert onnxfs.load_weights(path)["w0"][0] == 1
    onnxfs.save(path, path)
    assert (listing(path.parent), version_at(path)) == (PAIR, 1)


@pytest.mark.native
def test_a_database_beside_the_model_keeps_its_locks(path):
    import sqlite3

    write = (
        "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=0).execute('begin exclusive')"
    )
    with closing(sqlite3.connect(file := path.with_name("study.db"))) as database:
        database.execute("begin exclusive")
        for number in (1, 2):
            onnxfs.save(version(number), path)
        other = subprocess.run(
            [sys.executable, "-c", write, file], capture_output=True, check=False
        )
    assert b"database is locked" in other.stderr


@pytest.mark.parametrize("name", ["baseline.onnx", "baseline.pb", "model.onnx.bak"])
@pytest.mark.parametrize("is_new", [True, False])
def test_a_renamed_model_is_not_given_our_weights(call, path, name, is_new):
    onnxfs.save(version(1), path)
    renamed = path.rename(path.with_name(name))
    path.with_name("model.onnx.data").rename(path.with_name(f"{name}.data"))
    if not is_new:
        onnxfs.save(version(2), path, embed=True)
    assert call(onnxfs.save, version(2), path)[1] == f"{path}.1.data"
    with pytest.raises(onnxfs.MissingDataError):
        onnxfs.load_weights(renamed)


@pytest.mark.parametrize("name", ["edited.onnx", "edited"])
def test_a_model_file_that_holds_the_weights_of_another_is_left(path, name):
    onnxfs.save(version(1), path, embed=True)
    proto = version(1, count=1)
    tensor = proto.graph.initializer[0]
    offset = path.read_bytes().index(tensor.raw_data)
    onnx.external_data_helper.set_external_data(tensor, path.name, offset, len(tensor.raw_data))
    tensor.ClearField("raw_data")
    path.with_name(name).write_bytes(proto.SerializeToString())
    with pytest.raises(FileExistsError, match=f"holds the data of '{name}'"):
        onnxfs.save(version(2), path, embed=True)


@pytest.mark.parametrize("embed", [False, True])
def test_few_files_are_opened_for_a_new_name(path, monkeypatch, embed):
    onnxfs.save(version(1), path, embed=True)
    for index in range(100):
        shutil.copy(path, path.with_name(f"{index}.onnx"))
    for other in (path.with_name("0.txt"), path.parent.with_name("0.onnx")):
        shutil.copy(path, other)
    opened, open_file = [], FolderDestination.open
    monkeypatch.setattr(
        FolderDestination, "open", lambda self, name: opened.append(name) or open_file(self, name)
    )
    onnxfs.save(version(2), path.with_name("new.onnx"), embed=embed)
    assert len(opened) < 40
    assert not {"0.txt", "../0.onnx"} & set(opened)
