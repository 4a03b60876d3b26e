"""Pausing the cycle collector leaves it as the program had it."""

import gc
import os
import threading

import pytest

import onnxfs
from onnxfs._base.collector import collector_paused
from tests.support.encoding import floats, model_of


@pytest.mark.parametrize("switch", [gc.disable, gc.enable])
def test_opening_leaves_the_collector_as_it_was(switch):
    try:
        switch()
        assert onnxfs.open(model_of(floats("w", 1))).verify() == []
        assert gc.isenabled() == (switch is gc.enable)
    finally:
        gc.enable()


@pytest.mark.native
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_during_another_threads_pause_collects():
    paused, forked = threading.Event(), threading.Event()

    def pause():
        with collector_paused():
            paused.set()
            forked.wait()

    thread = threading.Thread(target=pause)
    thread.start()
    paused.wait()
    if not (child := os.fork()):
        os._exit(0 if gc.isenabled() else 1)
    forked.set()
    thread.join()
    assert os.waitpid(child, 0)[1] == 0
