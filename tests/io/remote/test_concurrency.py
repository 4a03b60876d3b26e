"""Many readers on one model, cancellation, and what is left behind."""

import asyncio
import gc
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

import onnxfs
from onnxfs._base.driver import run
from onnxfs._base.meter import Meter
from onnxfs._io.remote.http.address import Address
from onnxfs._io.remote.http.client import Client
from onnxfs._io.remote.http.connection_limit import ConnectionLimit
from onnxfs._io.remote.http.source import HttpSource
from tests.io.remote.hosts import load, open_and_read, recorded_warnings
from tests.io.remote.models import assert_same, publish, random_weights
from tests.io.test_fork import Stop, assert_passes_in_a_child
from tests.support.runtime import IN_PYODIDE, run_async, until

MANY = {f"t{n}": (50 + 300 * n,) for n in range(40)}
SOAK_ROUNDS = int(os.environ.get("ONNXFS_SOAK") or 10)


@pytest.mark.parametrize("host", [{}, {"ignore_range": True}], ids=str)
def test_many_data_files(serve, tmp_path, host):
    expected = publish(tmp_path, random_weights(MANY), "{}.data")
    site = serve(tmp_path, **host)
    with recorded_warnings() as caught:
        load(site.url("model.onnx"), expected)
    assert len(caught) == len(host)
    assert len(site.requests) <= len(MANY) + 14


@pytest.mark.parametrize("location", [None, "model.data", "{}.data"])
@pytest.mark.parametrize("cached", [False, True])
def test_many_tasks_on_one_model(serve, tmp_path, location, cached):
    expected = publish(tmp_path, random_weights(MANY), location)
    site = serve(tmp_path, redirect="signed", latency_ms=2)

    async def read_each(model):
        arrays = await asyncio.gather(*(t.numpy_async() for t in model.initializers.values()))
        return dict(zip(model.initializers, arrays, strict=True))

    with onnxfs.open(site.url("model.onnx"), cache=cached and tmp_path / "cache") as model:
        assert_same(run_async(read_each(model)), expected)
    assert site.wait_idle()


@pytest.mark.native
@pytest.mark.parametrize("host", [{}, {"ignore_range": True}], ids=str)
@pytest.mark.filterwarnings("ignore:The host of")
def test_many_threads_on_one_model(serve, tmp_path, external, host):
    site = serve(tmp_path, latency_ms=5, **host)
    with onnxfs.open(site.url("model.onnx")) as model, ThreadPoolExecutor(32) as pool:
        rows = list(pool.map(model.initializers["table"].numpy, range(64)))
    assert np.array_equal(rows, external["table"][:64])
    assert len(site.requests) <= (3 if host else 66)


async def cancel_once_stalled(site, call):
    task = asyncio.ensure_future(call)
    await until(lambda: site.active)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await asyncio.wait_for(task, 10)


@pytest.mark.parametrize("after", [None, 1000], ids=["headers", "body"])
@pytest.mark.parametrize("location", [None, "model.data", "{}.data"])
def test_cancelling_stops_every_request(serve, tmp_path, location, after):
    expected = publish(tmp_path, random_weights(dict.fromkeys("abcd", (500000,))), location)
    site = serve(tmp_path)
    with onnxfs.open(site.url("model.onnx")) as model:
        assert site.wait_idle()
        site.configure(stall={"after": after, "times": None, "path": "data" if location else ""})
        for call in (model.read_async(), onnxfs.load_weights_async(site.url("model.onnx"))):
            run_async(cancel_once_stalled(site, call))
            assert site.wait_idle()
        site.configure(stall=None)
        assert_same(model.read(), expected)


@pytest.mark.native
def test_a_call_that_waits_for_a_thread_is_cancelled_at_once(serve, tmp_path, single):
    site = serve(tmp_path, stall={})

    async def cancel_the_second():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        first = asyncio.ensure_future(onnxfs.open_async(site.url("model.onnx")))
        await cancel_once_stalled(site, onnxfs.open_async(site.url("model.onnx")))
        assert not first.done()
        await cancel_once_stalled(site, first)

    run_async(cancel_the_second())
    assert len(site.requests) == 1


INTERRUPTED = """
import asyncio, signal, sys, threading, onnxfs
signal.signal(signal.SIGINT, signal.default_int_handler)
model = onnxfs.open(sys.argv[1])
for read in (lambda: model.read(["a"]), model.read, lambda: asyncio.run(model.read_async())):
    try:
        print("ready", flush=True)
        read()
    except KeyboardInterrupt:
        print("interrupted", flush=True)
    input()
print(sum(int(array.sum(dtype="f8")) for array in model.read().values()), threading.active_count())
"""


@pytest.mark.native
def test_ctrl_c(serve, tmp_path):
    expected = publish(tmp_path, random_weights(dict.fromkeys("abcd", (50000,))), "{}.data")
    site = serve(tmp_path, stall={"after": 1000, "times": None, "path": ".data"})
    command = [sys.executable, "-c", INTERRUPTED, site.url("model.onnx")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as child:
        for attempt, stalled in enumerate([1, 4, 4]):
            assert child.stdout.readline() == "ready\n"
            while sum(r.sent == 1000 and not r.finished for r in site.requests) < stalled:
                assert child.poll() is None
            child.send_signal(signal.SIGINT)
            assert child.stdout.readline() == "interrupted\n"
            assert site.wait_idle()
            if attempt == 2:
                site.configure(stall=None)
            print(file=child.stdin, flush=True)
        total = sum(int(array.sum(dtype="f8")) for array in expected.values())
        assert child.stdout.read().split() == [str(total), "1"]


def resources():
    gc.collect()
    if IN_PYODIDE:
        import js
        import pyodide_js

        descriptors = sum(map(bool, pyodide_js.FS.streams))
        return descriptors, list(js.process.getActiveResourcesInfo()).count("Timeout")
    import psutil

    return psutil.Process().num_fds(), threading.active_count()


@pytest.mark.filterwarnings("ignore:The host of")
def test_opens_failures_and_cancellations_leave_nothing_behind(serve, tmp_path):
    """ONNXFS_SOAK sets the number of rounds, each of which opens five times."""
    expected = publish(tmp_path, random_weights({"table": (1100, 256), "b": (9,)}), "{}.data")
    good, whole = serve(tmp_path), serve(tmp_path, ignore_range=True)
    broken = serve(tmp_path, shift_range=1)
    stalled = serve(tmp_path, stall={"after": 10, "times": None, "path": "table.data"})

    async def cancel(delay):
        with suppress(TimeoutError):
            await asyncio.wait_for(onnxfs.load_weights_async(stalled.url("model.onnx")), delay)

    def soak(rounds):
        for count in range(rounds):
            open_and_read(good.url("model.onnx"), expected)
            open_and_read(whole.url("model.onnx"), expected)
            for url in (broken.url("model.onnx"), good.url("absent.onnx")):
                with pytest.raises(onnxfs.Error):
                    onnxfs.open(url)
            run_async(cancel(count % 10 / 500))
        assert stalled.wait_idle()
        return resources(), len(gc.get_objects())

    before, objects_before = soak(3)
    after, objects_after = soak(SOAK_ROUNDS)
    assert all(now <= then for now, then in zip(after, before, strict=True)), (before, after)
    assert objects_after - objects_before < 200


@pytest.mark.native
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_leaves_the_parent_its_open_reply(serve, tmp_path):
    data = np.random.default_rng(0).bytes(1 << 20)
    (tmp_path / "data").write_bytes(data)
    client = Client(Meter(), {}, single_pass=False)
    source = HttpSource(Address.parse(serve(tmp_path).url("data")), client)

    def read():
        assert run(source.peek(0, len(data)), "") == data

    run(source.open_stream(0, None), "")
    assert_passes_in_a_child(read)
    read()
    assert client.meter.stats.requests == 1
    client.close()


@pytest.mark.native
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_does_not_wait_for_the_connections_of_its_parent():
    limit, stop = ConnectionLimit(), Stop()

    async def job():
        stop()

    def check():
        assert limit.active == 0

    with stop.reached_by(lambda: run(limit.use(job()), "")):
        assert limit.active == 1
        assert_passes_in_a_child(check)
