"""The destination is one whole model, whenever and however a save stops."""

import asyncio
import errno
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

import onnxfs
from onnxfs._save.folder_destination import FolderDestination, _FileSink
from tests.save.models import listing, version, version_at
from tests.support.runtime import run_async, until

STEPS = {FolderDestination: ("create", "rename", "remove"), _FileSink: ("write", "finish")}
ONE, SHARDS, EMBEDDED = {}, {"max_shard_size": 8000}, {"embed": True}
CHANGES = [(ONE, ONE), (SHARDS, SHARDS), (SHARDS, ONE), (ONE, EMBEDDED), (None, SHARDS)]


def strike_at(step, action, patch):
    """Run `action` just before the save's change number `step`."""
    steps = count()

    def striking(method):
        def call(*args):
            if next(steps) == step:
                action()
            return method(*args)

        return call

    for owner, names in STEPS.items():
        for name in names:
            patch(owner, name, striking(getattr(owner, name)))


def run_out_of_disk():
    raise OSError(errno.ENOSPC, "No space left on device")


def check_recovery(path):
    """Which version survived. The next save must leave nothing but its own files."""
    survivor = version_at(path) if path.exists() else 1
    onnxfs.save(version(3), path, embed=True)
    assert listing(path.parent) == ["model.onnx"]
    path.unlink()
    return survivor


@pytest.mark.parametrize(("old", "new"), CHANGES)
def test_a_full_disk_at_every_step(path, monkeypatch, old, new):
    struck = []
    for step in count():
        if old is not None:
            onnxfs.save(version(1), path, **old)
        before = listing(path.parent)
        with monkeypatch.context() as patch:
            strike_at(step, lambda: struck.append(1) or run_out_of_disk(), patch.setattr)
            try:
                files = onnxfs.save(version(2), path, **new)
            except OSError:
                files = []
        if len(struck) == step:
            break
        assert all(map(os.path.exists, files))
        assert files or listing(path.parent) == before
        assert check_recovery(path) == (2 if files else 1)
    assert step > 6
    assert version_at(path) == 2


def kill_at_every_step(folder):
    """Runs in a process of its own, which has no threads and so may fork."""
    path = Path(folder, "model.onnx")
    for old, new in CHANGES:
        for step in count():
            if old is not None:
                onnxfs.save(version(1), path, **old)
            if not (child := os.fork()):
                strike_at(step, lambda: os.kill(os.getpid(), signal.SIGKILL), setattr)
                onnxfs.save(version(2), path, **new)
                os._exit(0)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            print(status, check_recovery(path), flush=True)
            if status != -signal.SIGKILL:
                break


@pytest.mark.native
def test_a_real_kill_at_every_step(path):
    code = f"from {__name__} import *; kill_at_every_step({str(path.parent)!r})"
    root = Path(__file__).parents[2]
    outcomes = subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True)
    assert set(outcomes.splitlines()) == {"-9 1", "-9 2", "0 2"}


@pytest.mark.native
def test_a_real_refusal_of_space_leaves_the_old_model(path):
    import resource

    onnxfs.save(version(1), path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"Cannot save.*too large"):
            onnxfs.save(version(2), path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert version_at(path) == 1
    assert listing(path.parent) == ["model.onnx", "model.onnx.data"]


def test_a_copy_of_a_model_whose_save_could_not_tidy_up_keeps_its_data(path, monkeypatch):
    onnxfs.save(version(1), path)
    with monkeypatch.context() as patch:
        patch.setattr(FolderDestination, "remove", lambda *_: run_out_of_disk())
        assert onnxfs.save(version(2), path)[1] == f"{path}.1.data"
    shutil.copy(path, rescued := path.with_name("rescued.onnx"))
    onnxfs.save(version(3), path)
    assert version_at(rescued) == 2


@pytest.mark.native
def test_concurrent_writers_and_readers_never_mix_versions(path):
    def write(number):
        for _ in range(5):
            onnxfs.save(version(number), path)

    onnxfs.save(version(0), path)
    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(write, number) for number in (10, 20, 30)]
        while not all(writer.done() for writer in writers):
            with suppress(onnxfs.SourceChangedError):
                first, *others = (array[0] for array in onnxfs.load_weights(path).values())
                assert others == [first + 1, first + 2]
    assert [writer.exception() for writer in writers] == [None] * 3
    assert version_at(path) in (10, 20, 30)
    assert listing(path.parent) == ["model.onnx", "model.onnx.data"]


def test_a_cancelled_save_cleans_up(tmp_path, path, serve):
    onnxfs.save(version(1), path)
    onnxfs.save(version(2, count=100), tmp_path / "model.onnx")
    site = serve(tmp_path, stall={"after": 50_000, "path": ".data", "times": None})

    async def cancel_midway():
        task = asyncio.ensure_future(onnxfs.save_async(site.url("model.onnx"), path))
        await until(lambda: task.done() or any(path.parent.glob("*.0.data")))
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        return task.cancelled()

    assert run_async(cancel_midway())
    assert listing(path.parent) == ["model.onnx", "model.onnx.data"]
    assert check_recovery(path) == 1
