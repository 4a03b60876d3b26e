"""Arrays that were read together each live and die on their own, and a failed read holds none."""

import asyncio
import gc
import mmap
import os
import sys
import traceback
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import onnxfs
from onnxfs._base import arena
from tests.support.encoding import FLOAT, model_of, raw, tensor
from tests.support.resources import heap_size, open_descriptors, resident_bytes
from tests.support.runtime import run_async

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

MIB = 1 << 20
# No size is a whole number of pages, so neighbours would share one if they were packed.
COUNTS = {f"w{n}": 5001 if n % 2 else 500_001 for n in range(48)}


def values(name):
    return np.full(COUNTS[name], 1 + int(name[1:]), np.float32)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "model.onnx"
    tensors = (tensor(n, FLOAT, [count], raw(values(n).tobytes())) for n, count in COUNTS.items())
    path.write_bytes(model_of(*tensors))
    return path


@pytest.fixture(params=["read", "load", "load from a URL"])
def read_all(request, large, serve):
    def read():
        with onnxfs.open(large) as model:
            return model.read()

    if request.param == "read":
        return read
    source = large if request.param == "load" else serve(large.parent).url(large.name)
    return lambda: onnxfs.load_weights(source)


def test_a_view_keeps_its_values_when_every_array_is_dropped(read_all):
    arrays = read_all()
    views = {
        "w2": arrays["w2"][::-1],
        "w5": arrays["w5"].reshape(3, -1).T,
        "w8": memoryview(arrays["w8"]),
        "w47": np.frombuffer(arrays["w47"], np.float32),
    }
    del arrays
    gc.collect()
    for array in read_all().values():
        array[:] = -1
    for name, view in views.items():
        assert np.array_equal(np.ravel(view), values(name)), name


@pytest.mark.native
@on_linux
def test_one_small_array_does_not_keep_the_model_resident(read_all, large):
    arrays = read_all()
    kept = arrays["w23"]
    gc.collect()
    with_all = resident_bytes()
    del arrays
    assert with_all - resident_bytes() > large.stat().st_size - 2 * MIB
    assert np.array_equal(kept, values("w23"))


def mappings():
    return len(Path("/proc/self/maps").read_text().splitlines())


def address_space():
    return int(Path("/proc/self/statm").read_text().split()[0]) * mmap.PAGESIZE


@on_linux
def test_small_arrays_do_not_keep_the_models_address_space(read_all, large):
    read_all()
    before = address_space()
    kept = [read_all()["w23"] for _ in range(10)]
    # The C library reserves 64 MiB for each new thread that allocates.
    assert address_space() - before < 5 * large.stat().st_size
    assert all(np.array_equal(array, values("w23")) for array in kept)


@on_linux
def test_keeping_every_other_buffer_does_not_use_up_the_mappings():
    count, size, before = 200_000, 16 << 10, mappings()
    space = arena.Arena(count * size)
    kept = [space.allocate(size) for _ in range(count)][::2]
    assert mappings() - before < len(kept) // 5


def test_no_python_code_runs_when_things_die(large):
    """It would swallow a Ctrl-C."""
    before, calls = open_descriptors(), []
    things = [onnxfs.load_weights(large), onnxfs.open(large)]
    sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code.co_name))
    things.clear()
    sys.setprofile(None)
    assert calls == []
    assert open_descriptors() <= before


@pytest.fixture
def held(monkeypatch):
    """Gives the bytes that are allocated, with no help from the cycle collector."""
    monkeypatch.setattr(arena, "_SMALLEST_ARENA", sys.maxsize)  # tracemalloc sees no mappings.
    gc.disable()
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    gc.enable()


def at_half(action):
    def report(progress):
        if progress.total and progress.total > progress.done > max(progress.total // 2, MIB):
            action()

    return report


@pytest.mark.parametrize("failure", [KeyError, KeyboardInterrupt])
@pytest.mark.parametrize("is_remote", [False, True], ids=["path", "URL"])
def test_a_kept_exception_holds_no_buffers(failure, is_remote, large, serve, held):
    if failure is KeyboardInterrupt and sys.platform == "emscripten":
        pytest.skip("it would stop the event loop")

    def fail():
        raise failure

    source = serve(large.parent).url(large.name) if is_remote else large
    with pytest.raises(failure) as caught:
        onnxfs.load_weights(source, progress=at_half(fail))
    assert held() < large.stat().st_size // 8
    assert "in fail\n    raise failure" in "".join(traceback.format_exception(caught.value))


def test_a_read_of_a_truncated_file_holds_no_buffers(large, tmp_path, call, held):
    path = tmp_path / "model.onnx"
    path.write_bytes(large.read_bytes())
    with onnxfs.open(path) as model:
        os.truncate(path, path.stat().st_size // 2)
        before = held()
        with pytest.raises(onnxfs.SourceChangedError) as _kept:
            call(model.read)
        assert held() - before < MIB


@pytest.mark.parametrize(
    "fault", [{"cut": {"after": 0, "times": None}}, {"fail": {"status": 403, "times": None}}]
)
def test_a_read_from_a_failing_host_holds_no_buffers(fault, large, serve, call, held):
    site = serve(large.parent)
    with onnxfs.open(site.url(large.name)) as model:
        site.configure(**fault)
        before = held()
        with pytest.raises(onnxfs.TransportError) as _kept:
            call(model.read)
        assert held() - before < large.stat().st_size // 8


@pytest.mark.pyodide
def test_retries_do_not_grow_the_heap(large, serve, call):
    site, kept, sizes = serve(large.parent), [], []
    with onnxfs.open(site.url(large.name)) as model:
        site.configure(fail={"status": 403, "times": None})
        for _ in range(16):
            with pytest.raises(onnxfs.TransportError) as caught:
                call(model.read)
            kept.append(caught.value)
            sizes.append(heap_size())
    assert sizes[-1] - sizes[0] < large.stat().st_size


def test_a_cancelled_read_holds_no_buffers(large, serve, held):
    async def cancel_midway():
        loop = asyncio.get_running_loop()
        cancel = at_half(
            partial(loop.call_soon_threadsafe, lambda: task.cancelling() or task.cancel())
        )
        url = serve(large.parent).url(large.name)
        task = asyncio.ensure_future(onnxfs.load_weights_async(url, progress=cancel))
        with pytest.raises(asyncio.CancelledError) as _kept:
            await task
        await asyncio.sleep(0)
        return held()

    assert run_async(cancel_midway()) < large.stat().st_size // 8


def test_a_traceback_points_at_real_instructions(tmp_path):
    """IPython looks each one up to show an error, and hangs if there is none."""
    with pytest.raises(onnxfs.MissingDataError) as caught:
        onnxfs.open(tmp_path / "absent.onnx")
    entry = caught.value.__traceback__
    while entry:
        assert 0 <= entry.tb_lasti < len(entry.tb_frame.f_code.co_code)
        entry = entry.tb_next


def test_the_callers_own_exception_keeps_its_variables(tmp_path):
    def fail(detail):
        raise KeyError(detail)

    try:
        fail("kept")
    except KeyError:
        with pytest.raises(onnxfs.MissingDataError):
            onnxfs.open(tmp_path / "absent.onnx")
        assert sys.exception().__traceback__.tb_next.tb_frame.f_locals == {"detail": "kept"}
