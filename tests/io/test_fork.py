"""A forked child can read, whatever the parent's other threads were doing."""

import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import pytest

import onnxfs
from onnxfs._base.locks import cached_property, new_lock, new_reentrant_lock
from tests.io.contract import assert_weights
from tests.io.samples import SOUND, write

pytestmark = [
    pytest.mark.native,
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]


def assert_passes_in_a_child(check):
    child = multiprocessing.get_context("fork").Process(target=check)
    child.start()
    child.join(20)  # The limit only turns a hang into a failure.
    child.kill()
    assert child.exitcode == 0


class Stop:
    """Called on the thread that `reached_by` starts, it waits there until the block ends."""

    def __init__(self):
        self._armed, self._reached, self._resumed = False, Event(), Event()

    def __call__(self, *_):
        if self._armed:
            self._armed = False
            self._reached.set()
            self._resumed.wait()

    @contextmanager
    def reached_by(self, work):
        self._armed = True
        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(work)
            try:
                assert self._reached.wait(20)
                yield
            finally:
                self._resumed.set()
            future.result()


@pytest.mark.parametrize("is_remote", [False, True], ids=["path", "URL"])
def test_a_fork_while_another_thread_reads(is_remote, tmp_path, serve):
    path, stop = write(tmp_path, SOUND), Stop()
    source = serve(tmp_path).url(path.name) if is_remote else path
    with onnxfs.open(source, progress=stop) as model, stop.reached_by(model.read):
        assert_passes_in_a_child(lambda: assert_weights(model.read()))


@pytest.mark.parametrize("make", [new_lock, new_reentrant_lock])
def test_a_lock_of_another_thread_is_free_in_the_child(make):
    lock, stop = make(), Stop()

    def hold():
        with lock:
            stop()

    with stop.reached_by(hold):
        assert_passes_in_a_child(hold)
        assert not lock.acquire(blocking=False)


def test_a_reentrant_lock_of_the_forking_thread_stays_its_own():
    with (lock := new_reentrant_lock()):
        assert_passes_in_a_child(lock.release)


def test_a_fork_while_another_thread_computes_a_cached_property():
    stop = Stop()

    class Lazy:
        value = cached_property(stop)

    with stop.reached_by(lambda: Lazy().value):
        assert_passes_in_a_child(lambda: Lazy().value)
