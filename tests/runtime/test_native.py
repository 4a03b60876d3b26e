"""What only onnxruntime itself has: its options, its other types, and borrowed memory."""

import asyncio
import gc
import sys

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper

import onnxfs
from onnxfs._runtime.borrowing import BORROW, should_borrow
from tests.runtime import models
from tests.runtime.models import A, B, X, check, model_of, node, tensor, write
from tests.support.protos import value
from tests.support.resources import open_descriptors, resident_bytes

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

LARGE = np.arange(1 << 21, dtype=np.float32).reshape(-1, 32)


def adding(table):
    return model_of([node("Add", ["x", "table"], ["y"])], [tensor(table, "table")])


def test_session_options_apply_and_stay_fit_for_reuse(tmp_path):
    case = models.plain()
    path = write(case.model, tmp_path, start=0)
    options = onnxruntime.SessionOptions()
    options.add_free_dimension_override_by_name("rows", 32)
    with onnxfs.open(path) as model:
        ours = [model.session(options=options) for _ in range(2)]
    for session in (*ours, onnxruntime.InferenceSession(path, options)):
        assert session.get_inputs()[0].shape == [32, 32]
        check(session, case)


def test_options_that_cannot_be_copied_are_used_as_they_are(tmp_path):
    case = models.plain()
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
    with onnxfs.open(write(case.model, tmp_path, start=0)) as model:
        check(model.session(options=options), case)
    check(onnxruntime.InferenceSession(options.optimized_model_filepath), case)


def test_options_as_a_dict():
    model = onnxfs.open(models.plain().model)
    options = {
        "intra_op_num_threads": 1,
        "session.use_external_initializer_file_buffers_directly": True,
        "add_free_dimension_override_by_name": ("rows", 32),
    }
    session = model.session(options=options)
    assert session.get_inputs()[0].shape == [32, 32]
    check(session, models.plain())
    with pytest.raises(TypeError, match="no 'threads'"):
        model.session(options={"threads": 1})


@pytest.mark.parametrize("borrow", [None, True, False])
@pytest.mark.parametrize("start", [None, 0], ids=["inline", "external"])
@pytest.mark.parametrize("is_truncated", [False, True], ids=["rewritten", "truncated"])
def test_a_session_does_not_see_its_files_change(tmp_path, borrow, start, is_truncated):
    path = write(adding(LARGE), tmp_path, start=start)
    with onnxfs.open(path) as model:
        session = model.session(options={} if borrow is None else {BORROW: borrow})
    for file in tmp_path.iterdir():
        file.write_bytes(b"" if is_truncated else bytes(file.stat().st_size))
    gc.collect()
    np.testing.assert_array_equal(session.run(None, {"x": X[:1]}), [X[:1] + LARGE])


def test_a_file_truncated_while_the_runtime_loads_does_no_harm(tmp_path, monkeypatch):
    create = onnxruntime.InferenceSession

    def truncate_and_create(*arguments):
        (tmp_path / "weights.bin").write_bytes(b"")
        return create(*arguments)

    monkeypatch.setattr(onnxruntime, "InferenceSession", truncate_and_create)
    with onnxfs.open(write(adding(LARGE), tmp_path, start=0)) as model:
        np.testing.assert_array_equal(model.session().run(None, {"x": X[:1]}), [X[:1] + LARGE])


def test_weights_are_borrowed_only_where_that_leaves_one_copy(monkeypatch):
    def borrows(proto, providers=None):
        return should_borrow(onnxruntime, onnxfs.open(proto)._catalog, providers)

    assert borrows(adding(A))
    assert not borrows(model_of([node("MatMul", ["x", "a"], ["y"])], [tensor(A, "a")]))
    assert not borrows(adding(A), [("CUDAExecutionProvider", {})])
    monkeypatch.setattr(onnxruntime, "__version__", "1.24.1")
    assert not borrows(adding(A))


def test_an_output_does_not_point_into_borrowed_memory(tmp_path):
    with onnxfs.open(write(models.weight_as_output().model, tmp_path, start=0)) as model:
        (output,) = model.session().run(None, {})
    gc.collect()
    output += 1
    np.testing.assert_array_equal(output, A + 1)


def test_a_hugging_face_cache(tmp_path):
    case = models.plain()
    repository = tmp_path / "models--owner--name"
    blobs, snapshot = repository / "blobs", repository / "snapshots" / ("0" * 40)
    blobs.mkdir(parents=True)
    snapshot.mkdir(parents=True)
    write(case.model, blobs, start=0)
    for digit, name in enumerate(("model.onnx", "weights.bin")):
        blob = (blobs / name).rename(blobs / (str(digit) * 64))
        (snapshot / name).symlink_to(f"../../blobs/{blob.name}")
    with onnxfs.open(snapshot / "model.onnx") as model:
        check(model.session(), case)


def test_sequences_and_ort_values():
    outputs = [helper.make_tensor_sequence_value_info("y", TensorProto.FLOAT, None)]
    proto = model_of([node("SequenceConstruct", ["x", "x"], ["y"])], outputs=outputs)
    feeds = {"x": onnxruntime.OrtValue.ortvalue_from_numpy(X)}
    np.testing.assert_array_equal(onnxfs.open(proto).session().run(None, feeds), [[X, X]])


def test_cancelling_ends_a_run():
    flags = [value(name, TensorProto.BOOL, []) for name in ("go", "on", "x", "y")]
    turn = value("turn", TensorProto.INT64, [])
    nodes = [node("Identity", ["go"], ["on"]), node("Not", ["x"], ["y"])]
    body = helper.make_graph(nodes, "body", [turn, flags[0], flags[2]], [flags[1], flags[3]])
    ends = [[value(name, TensorProto.BOOL, [])] for name in ("start", "end")]
    loop = node("Loop", ["", "start", "start"], ["end"], body=body)
    session = onnxfs.open(model_of([loop], inputs=ends[0], outputs=ends[1])).session()
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(session.run_async(None, {"start": True}), 0.1))
    assert session.run(None, {"start": False}) == [False]


def test_a_missing_runtime_names_the_install_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ImportError, match="pip install onnxruntime"):
        onnxfs.open(models.plain().model).session()


@on_linux
@pytest.mark.parametrize("start", [None, 0], ids=["inline", "external"])
def test_fifty_sessions_and_a_thousand_runs_leak_nothing(tmp_path, start):
    table = np.ones((1 << 15, 32), np.float32)
    path = write(adding(table), tmp_path, start=start)

    def usage(sessions):
        for _ in range(sessions):
            with onnxfs.open(path) as model, model.session() as session:
                for _ in range(20):
                    session.run(None, {"x": X[:1]})
        return resident_bytes(), open_descriptors()

    (memory, descriptors), (later_memory, later_descriptors) = usage(5), usage(50)
    assert later_memory - memory < 10 * table.nbytes
    assert later_descriptors <= descriptors


@pytest.mark.parametrize("count", [1, 3, 5])
@pytest.mark.parametrize("as_dict", [False, True])
def test_external_initializers_replace_the_model_s(tmp_path, count, as_dict):
    names = list("abcde")
    proto = model_of([node("Sum", ["x", *names], ["y"])], [tensor(A, name) for name in names])
    supplied = names[:count], [onnxruntime.OrtValue.ortvalue_from_numpy(B)] * count
    options = {"add_external_initializers": supplied}
    if not as_dict:
        options = onnxruntime.SessionOptions()
        options.add_external_initializers(*supplied)
    with onnxfs.open(write(proto, tmp_path, start=0)) as model:
        (output,) = model.session(options=options).run(None, {"x": X})
    np.testing.assert_allclose(output, X + count * B + (5 - count) * A, atol=1e-4)


@pytest.mark.parametrize("is_missing", [False, True])
def test_data_files_in_memory_replace_the_model_s(tmp_path, capfd, is_missing):
    options, data = onnxruntime.SessionOptions(), B.tobytes()
    options.add_external_initializers_from_files_in_memory(["weights.bin"], [data], [len(data)])
    path = write(adding(A), tmp_path, start=0)
    if is_missing:
        (tmp_path / "weights.bin").unlink()
    with onnxfs.open(path) as model:
        np.testing.assert_array_equal(model.session(options=options).run(None, {"x": X}), [X + B])
    assert (options.log_severity_level, capfd.readouterr().err) == (-1, "")


@pytest.mark.parametrize(
    "location", ["../weights.bin", ".hidden", "{}/weights.bin", "*/_ORT_MEM_ADDR_/*"]
)
def test_locations_are_contained_when_options_hold_data_files(tmp_path, location):
    options, data = onnxruntime.SessionOptions(), B.tobytes()
    options.add_external_initializers_from_files_in_memory(["other.bin"], [data], [len(data)])
    path = write(adding(A), tmp_path, start=0, location=location.format(tmp_path))
    with onnxfs.open(path) as model, pytest.raises(onnxfs.ContainmentError):
        model.session(options=options)


def test_an_adapter_reaches_a_run(tmp_path):
    adapter_file = onnxruntime.AdapterFormat()
    adapter_file.set_parameters({"a": onnxruntime.OrtValue.ortvalue_from_numpy(B)})
    adapter_file.export_adapter(str(tmp_path / "a.onnx_adapter"))
    adapter = onnxruntime.LoraAdapter()
    adapter.Load(str(tmp_path / "a.onnx_adapter"))
    options = onnxruntime.RunOptions()
    options.add_active_adapter(adapter)
    inputs = [value("x"), value("a", shape=A.shape)]
    proto = model_of([node("Add", ["x", "a"], ["y"])], [tensor(A, "a")], inputs=inputs)
    np.testing.assert_array_equal(
        onnxfs.open(proto).session().run(None, {"x": X}, options), [X + B]
    )


def test_the_runtime_is_a_module_and_no_url():
    with pytest.raises(TypeError, match="only in Pyodide"):
        onnxfs.load_session(models.plain().model, ort="/ort/")
