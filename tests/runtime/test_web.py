"""What only onnxruntime-web has, in Node. tests/browser/session.spec.js has the browser's side."""

import asyncio
import gc

import js
import numpy as np
import pytest
from onnx import TensorProto
from pyodide.code import run_js
from pyodide.ffi import to_js

import onnxfs
from onnxfs._base.driver import run
from onnxfs._runtime.web import engine, start
from tests.runtime import models
from tests.runtime.models import check, write
from tests.runtime.spy import spy_on
from tests.support.protos import value
from tests.support.runtime import run_async, until


@pytest.fixture
def spy():
    return spy_on(run_async(run_js('import("onnxruntime-web")')))


def live_after_a_release(spy):
    run_async(until(lambda: spy.released))
    return spy.live


def test_the_pinned_release_is_the_one_tested(spy):
    assert spy.env.versions.web == start.VERSION


def test_weights_are_sharded_under_names_of_our_own(spy, tmp_path, monkeypatch):
    monkeypatch.setattr(engine, "SHARD_SIZE", 5000)
    case = models.plain()
    with onnxfs.open(write(case.model, tmp_path, start=0)) as model:
        check(model.session(ort=spy), case)
    files = [(file.path, file.data.length) for file in spy.options.externalData]
    assert files == [("onnxfs-0", 4096), ("onnxfs-1", 4096)]
    assert b"weights.bin" not in spy.model.to_bytes()


def test_a_blob_is_passed_on_unread(spy, tmp_path):
    case = models.plain()
    path = write(case.model, tmp_path, start=3)
    js_blob = js.Blob.new(to_js([(tmp_path / "weights.bin").read_bytes()]))
    with onnxfs.open(path.read_bytes(), files={"weights.bin": js_blob}) as model:
        before = model.stats.bytes
        check(model.session(ort=spy), case)
        assert model.stats.bytes - before < 1024


@pytest.mark.parametrize("is_read_first", [False, True])
def test_a_file_that_changes_while_the_runtime_loads_is_an_error(spy, tmp_path, is_read_first):
    path = write(models.plain().model, tmp_path, start=0)
    js_file, js_rewrite = run_async(
        run_js("""async (bytes) => {
          const fs = await import("node:fs");
          const folder = fs.mkdtempSync(`${(await import("node:os")).tmpdir()}/onnxfs-`);
          const path = `${folder}/weights.bin`;
          fs.writeFileSync(path, bytes);
          const rewrite = () => {
            fs.writeFileSync(path, bytes.subarray(1));
            process.once("exit", () => fs.rmSync(folder, { recursive: true, force: true }));
          };
          return [await fs.openAsBlob(path), rewrite];
        }""")(to_js((tmp_path / "weights.bin").read_bytes()))
    )
    setattr(spy, "afterLoad" if is_read_first else "beforeLoad", js_rewrite)
    with (
        onnxfs.open(path.read_bytes(), files={"weights.bin": js_file}) as model,
        pytest.raises(onnxfs.SourceChangedError, match=r"weights\.bin"),
    ):
        model.session(ort=spy)
    if is_read_first:
        assert live_after_a_release(spy) == 0


def test_providers_and_options_pass_through(spy):
    options = {"freeDimensionOverrides": {"rows": 32}}
    onnxfs.open(models.plain().model).session(ort=spy, providers=["wasm"], options=options)
    assert spy.options.executionProviders.to_py() == ["wasm"]
    assert spy.options.freeDimensionOverrides.rows == 32


def test_a_global_module_is_used(spy):
    js.globalThis.ort = spy
    try:
        with onnxfs.open(models.plain().model).session():
            assert spy.live == 1
    finally:
        del js.globalThis.ort


def test_the_setting_names_a_folder(monkeypatch):
    case = models.plain()
    monkeypatch.setenv("ONNXFS_ORT_URL", "node_modules/onnxruntime-web/dist/")
    check(onnxfs.open(case.model).session(), case)
    monkeypatch.setenv("ONNXFS_ORT_URL", "nowhere/")
    with pytest.raises(onnxfs.UnsupportedError, match=r"'nowhere/'.*npm install"):
        onnxfs.open(case.model).session()


def test_a_forgotten_session_is_released(spy):
    onnxfs.open(models.plain().model).session(ort=spy)
    gc.collect()
    assert live_after_a_release(spy) == 0


def test_a_session_cancelled_while_loading_is_released(spy):
    async def cancel_midway():
        task = asyncio.ensure_future(onnxfs.open(models.plain().model).session_async(ort=spy))
        await until(lambda: hasattr(spy, "resume"))
        task.cancel()
        await asyncio.wait([task])
        spy.resume()
        return task.cancelled()

    spy.held = True
    assert run_async(cancel_midway())
    assert live_after_a_release(spy) == 0


def test_a_type_that_the_public_api_lacks_is_named(spy):
    with pytest.raises(onnxfs.UnsupportedError, match=r"'x' is a tensor\(bfloat16\)"):
        onnxfs.open(models.identity(TensorProto.BFLOAT16)).session(ort=spy)


def test_a_started_runtime_blocks_in_a_plain_callback(tmp_path):
    case = models.plain()
    path = write(case.model, tmp_path, start=0)
    onnxfs.open(path).session()

    def handler():
        check(onnxfs.open(path).session(), case)
        return onnxfs.environment().can_block

    assert run_async(run_js("async (call) => (await null, call())")(handler)) is False


def test_another_release_gets_the_public_api(monkeypatch):
    for name, replacement in {"_started": {}, "_modules": {}, "VERSION": "1.0.0"}.items():
        monkeypatch.setattr(start, name, replacement)
    assert not run(start.start("node_modules/onnxruntime-web/dist/", {}), "").blocks


def test_running_out_of_memory_is_said_plainly_and_does_no_harm():
    inputs = [value("x", TensorProto.INT64)]
    proto = models.model_of([models.node("ConstantOfShape", ["x"], ["y"])], inputs=inputs)
    session = onnxfs.open(proto).session(options={"logSeverityLevel": 4})
    for size in (2**30 - 2**15, 2**31):
        with pytest.raises(onnxfs.EngineError, match=r"ran out of memory.*4 GiB"):
            session.run(None, {"x": [size]})
    assert session.run(None, {"x": [2]})[0].tolist() == [0, 0]


def test_sessions_states_and_failures_leave_the_runtime_s_heap_flat():
    model = onnxfs.open(models.accumulator())
    ones = np.ones((1, 4096), np.float32)

    def use(count):
        for _ in range(count):
            session = model.session(options={"logSeverityLevel": 4, "session.a": "b"})
            state = session.with_state(
                {"seen": "past", "x": "before"}, {"past": ones, "before": ones}
            )
            for _ in range(5):
                state.run(None, {"x": ones}, {"tag": "t"})
            with pytest.raises(onnxfs.EngineError):
                state.run(None, {"x": ones[:, :-1]}, {"logSeverityLevel": 4})

    use(5)
    gc.collect()
    js_store = start._started[None].store.js_store
    before = js_store.wasm.HEAPU8.length, js_store.tensors.size
    use(100)
    gc.collect()
    assert (js_store.wasm.HEAPU8.length, js_store.tensors.size) == before


def test_awaited_runs_let_the_event_loop_turn():
    session = onnxfs.open(models.plain().model).session()

    async def for_ever():
        while True:
            await session.run_async(None, {"x": models.X})

    with pytest.raises(TimeoutError):
        run_async(asyncio.wait_for(for_ever(), 0.05))


def test_text_that_the_runtime_would_cut_is_refused():
    with pytest.raises(onnxfs.FeedError, match="'x' holds a NUL"):
        onnxfs.open(models.identity(TensorProto.STRING)).session().run(None, {"x": ["a\0b"]})
