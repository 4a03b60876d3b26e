"""Permissions, protected folders, flushing, and Windows' rule about open files."""

import errno
import os
import stat
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import onnxfs
from onnxfs._cli import main
from tests.save.models import listing, version, version_at

PAIR = ["model.onnx", "model.onnx.data"]


def contents(folder):
    return {file: file.is_file() and file.read_bytes() for file in folder.rglob("*")}


def modes(files):
    return [stat.S_IMODE(Path(file).stat().st_mode) for file in files]


def failing(number):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    return fail


@pytest.fixture
def get(tmp_path):
    """Runs the `get` command with this output, and gives its exit code."""
    (source,) = onnxfs.save(version(1), tmp_path / "source.onnx", embed=True)
    return lambda output: main(["get", source, "w0", "-o", str(output)])


@pytest.mark.parametrize("name", PAIR)
@pytest.mark.parametrize("embed", [False, True])
def test_a_read_only_file_stops_the_save(path, name, embed):
    onnxfs.save(version(1), path)
    path.with_name(name).chmod(0o444)
    before = contents(path.parent)
    with pytest.raises(PermissionError, match=f"'{name}' is read-only"):
        onnxfs.save(version(2), path, embed=embed)
    assert contents(path.parent) == before


@pytest.mark.parametrize(
    ("old", "options", "new"),
    [
        ([0o644, 0o600], {}, [0o644, 0o600]),
        ([0o664, 0o664], {}, [0o664, 0o664]),
        ([0o644, 0o640], {"max_shard_size": 8000}, [0o644, 0o640, 0o640]),
        ([0o644, 0o600], {"embed": True}, [0o600]),
    ],
)
def test_weights_keep_their_permissions_wherever_they_go(path, old, options, new):
    for file, mode in zip(onnxfs.save(version(1), path), old, strict=True):
        Path(file).chmod(mode)
    assert modes(onnxfs.save(version(2), path, **options)) == new


@pytest.mark.native
@pytest.mark.parametrize("may_change_group", [True, False])
def test_no_other_group_gains_access(path, monkeypatch, may_change_group):
    if os.geteuid():
        pytest.skip("only root can give a file to any group")
    for file in onnxfs.save(version(1), path):
        os.chown(file, 1234, 5678)
        Path(file).chmod(0o640)
    if not may_change_group:
        monkeypatch.setattr(os, "chown", failing(errno.EPERM))
    files = onnxfs.save(version(2), path)
    assert modes(files) == [0o640 if may_change_group else 0o600] * 2
    assert ((path.stat().st_uid, path.stat().st_gid) == (1234, 5678)) == may_change_group


@pytest.mark.parametrize(
    "place",
    [
        "hub/models--a--b/snapshots/0123",
        "hub/models--a--b/snapshots/0123/onnx",
        "hub/models--a--b/blobs",
        "hub/blobs/ab",
        "link",
    ],
)
def test_a_hugging_face_cache_is_no_destination(tmp_path, get, place):
    (snapshot := tmp_path / "hub/models--a--b/snapshots/0123").mkdir(parents=True)
    (tmp_path / "link").symlink_to(snapshot)
    before = contents(tmp_path)
    with pytest.raises(PermissionError, match="Hugging Face cache"):
        onnxfs.save(version(1), tmp_path / place / "model.onnx")
    assert get(tmp_path / place / "w.npy") == 3
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["snapshots/1", "blobs", "models--a--b"])
def test_folders_that_only_resemble_the_cache_are_ordinary(tmp_path, name):
    onnxfs.save(version(1), path := tmp_path / name / "model.onnx")
    assert version_at(path) == 1


def test_get_respects_permissions(tmp_path, get, capsys):
    (output := tmp_path / "w.npy").write_text("keep")
    output.chmod(0o444)
    assert (get(output), output.read_text()) == (3, "keep")
    assert "read-only" in capsys.readouterr().err
    output.chmod(0o600)
    assert (get(output), modes([output])) == (0, [0o600])


@pytest.mark.parametrize("number", [errno.EINVAL, errno.ENOSYS, errno.ENOTSUP])
def test_a_file_system_without_fsync(path, get, monkeypatch, number):
    monkeypatch.setattr(os, "fsync", failing(number))
    for generation in (1, 2):
        onnxfs.save(version(generation), path)
    assert (version_at(path), get(path.with_name("w.npy"))) == (2, 0)


def test_a_flush_that_fails_leaves_the_old_model(path, monkeypatch):
    onnxfs.save(version(1), path)
    monkeypatch.setattr(os, "fsync", failing(errno.EIO))
    with pytest.raises(OSError, match="Cannot save"):
        onnxfs.save(version(2), path)
    assert (version_at(path), listing(path.parent)) == (1, PAIR)


@pytest.mark.native
@pytest.mark.parametrize("is_supported", [True, False])
def test_macos_flushes_the_drive_where_it_can(path, get, monkeypatch, is_supported):
    import fcntl

    flushed = {"drive": set(), "fsync": set()}

    def control(number, command):
        assert command == fcntl.F_FULLFSYNC
        if not is_supported:
            failing(errno.ENOTSUP)()
        flushed["drive"].add(os.fstat(number).st_ino)

    onnxfs.save(version(1), path)
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    monkeypatch.setattr(os, "fsync", lambda number: flushed["fsync"].add(os.fstat(number).st_ino))
    onnxfs.save(version(2), path)
    get(path.with_name("w.npy"))
    written = {file.stat().st_ino for file in (path.parent, *path.parent.iterdir())}
    assert written <= flushed.pop("drive" if is_supported else "fsync")
    assert not any(flushed.values())


def is_held(path):
    """Whether this process has a file open or mapped."""
    opened = set()
    for link in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            opened.add(link.readlink())
    return Path(path) in opened or f" {path}\n" in Path("/proc/self/maps").read_text()


@pytest.mark.native
@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux")
class TestWhereOpenFilesCannotBeReplaced:
    @pytest.fixture(autouse=True)
    def windows_rule(self, path, monkeypatch):
        def guarded(function):
            def call(*paths):
                # Windows has no lock file.
                if any(is_held(path) and not str(path).endswith(".lock") for path in paths):
                    failing(errno.EACCES)()
                function(*paths)

            return call

        for name in ("replace", "remove"):
            monkeypatch.setattr(os, name, guarded(getattr(os, name)))
        onnxfs.save(version(1), path)

    def test_a_path_is_saved_over_itself(self, call, path):
        call(onnxfs.save, path, path)
        assert main(["convert", str(path), str(path)]) == 0
        assert (version_at(path), listing(path.parent)) == (1, PAIR)

    def test_an_open_model_is_saved_over_itself_and_closed(self, path):
        with onnxfs.open(path) as model:
            onnxfs.save(model, path, replace={"w0": np.zeros(1000, np.float32)})
            with pytest.raises(ValueError, match="closed"):
                model.read()
        assert onnxfs.load_weights(path)["w0"][0] == 0
        assert listing(path.parent) == PAIR

    def test_mapped_data_stays_until_a_later_save(self, path):
        with onnxfs.open(path) as model:
            mapped = model.read(copy=False)
        for number in (2, 3):
            assert f"{path}.data" not in onnxfs.save(version(number), path)
            assert (version_at(path), mapped["w0"][0]) == (number, 1)
        del mapped
        onnxfs.save(version(4), path)
        assert (version_at(path), listing(path.parent)) == (4, PAIR)

    def test_a_model_file_that_is_open_elsewhere_stops_the_save_with_nothing_changed(self, path):
        before = contents(path.parent)
        with onnxfs.open(path), pytest.raises(PermissionError, match="Close any model"):
            onnxfs.save(version(2), path)
        assert contents(path.parent) == before
