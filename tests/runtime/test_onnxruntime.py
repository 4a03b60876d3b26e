"""Code written for onnxruntime: natively against the real one, and in Pyodide against ours."""

import importlib
import importlib.metadata
import importlib.util
import sys
import threading

import numpy as np
import pytest
from onnx import TensorProto, helper

import onnxfs
from onnxfs._api.compat import environment
from tests.runtime import models
from tests.runtime.models import A, B, X, check, model_of, node, tensor, write
from tests.support.protos import value

CPU = "CPUExecutionProvider"
in_pyodide = pytest.mark.pyodide


@pytest.fixture(scope="module")
def ort():
    onnxfs.install_onnxruntime()
    return importlib.import_module("onnxruntime")


@pytest.fixture
def errors(ort):
    return importlib.import_module("onnxruntime.capi.onnxruntime_pybind11_state")


@pytest.fixture
def session(ort):
    return ort.InferenceSession(models.plain().model.SerializeToString())


def test_it_is_installed(ort):
    assert importlib.util.find_spec("onnxruntime").name == "onnxruntime"
    assert importlib.metadata.version("onnxruntime") == ort.__version__ == ort.get_version_string()
    assert CPU in set(ort.get_available_providers()) & set(ort.get_all_providers())
    assert ort.get_device() == "CPU"
    ort.disable_telemetry_events()
    ort.set_default_logger_severity(2)
    onnxfs.install_onnxruntime()
    assert importlib.import_module("onnxruntime") is ort


@pytest.mark.parametrize("kind", ["Path", "str", "bytes and a folder", "bytes and files"])
def test_external_data(ort, tmp_path, kind):
    case, options = models.plain(), ort.SessionOptions()
    path = write(case.model, tmp_path, start=0)
    data = (tmp_path / "weights.bin").read_bytes()
    if kind == "bytes and a folder":
        key = "session.model_external_initializers_file_folder_path"
        options.add_session_config_entry(key, str(tmp_path))
    elif kind == "bytes and files":
        options.add_external_initializers_from_files_in_memory(["weights.bin"], [data], [len(data)])
    source = {"Path": path, "str": str(path)}.get(kind) or path.read_bytes()
    check(ort.InferenceSession(source, sess_options=options, providers=[CPU]), case)


def test_options(ort):
    options = ort.SessionOptions()
    assert options.graph_optimization_level == ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.execution_mode = ort.ExecutionMode.ORT_PARALLEL
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    options.log_severity_level = 4
    options.add_free_dimension_override_by_name("rows", 32)
    options.add_session_config_entry("session.disable_prepacking", "1")
    with pytest.raises(AttributeError):
        options.threads = 1
    with pytest.raises(RuntimeError):
        options.get_session_config_entry("session.absent")
    session = ort.InferenceSession(models.plain().model.SerializeToString(), options)
    assert session.get_inputs()[0].shape == [32, 32]
    kept = session.get_session_options()
    assert kept.get_session_config_entry("session.disable_prepacking") == "1"
    check(session, models.plain())


def test_run_options(ort, session, errors):
    options = ort.RunOptions()
    options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    assert session.run(["y"], {"x": X}, options)[0].shape == X.shape
    options.terminate = True
    with pytest.raises(errors.Fail, match="terminate"):
        session.run(["y"], {"x": X}, options)


def test_an_unavailable_provider_falls_back(ort):
    providers = [("CUDAExecutionProvider", {"device_id": 0}), (CPU, {})]
    with pytest.warns(UserWarning, match="'CUDAExecutionProvider' is not in available"):
        session = ort.InferenceSession(models.plain().model.SerializeToString(), None, providers)
    assert (session.get_providers(), session.get_provider_options()) == ([CPU], {CPU: {}})
    session.set_providers([CPU], [{}])
    check(session, models.plain())


@pytest.mark.parametrize("length", [1, 5000])
def test_what_a_session_says_of_its_model(ort, length):
    inputs = [value("x", shape=["rows", None, 32]), value("a", shape=A.shape)]
    nodes = [node("Add", ["x", "a"], ["y"]), node("Shape", ["y"], ["size"])]
    outputs = [value("y", shape=["rows", 32, 32]), value("size", TensorProto.INT64)]
    proto = model_of(nodes, [tensor(A, "a")], inputs=inputs, outputs=outputs)
    texts = [letter * length for letter in "pdtgm"]
    proto.producer_name, proto.domain, proto.doc_string = texts[:3]
    proto.graph.name, proto.graph.doc_string, proto.model_version = *texts[3:], 3
    helper.set_model_props(proto, {"character": "é\n" * 2000})
    session = ort.InferenceSession(proto.SerializeToString())
    ends = *session.get_inputs(), *session.get_overridable_initializers(), *session.get_outputs()
    assert [(arg.name, arg.type, arg.shape) for arg in ends] == [
        ("x", "tensor(float)", ["rows", None, 32]),
        ("a", "tensor(float)", [32, 32]),
        ("y", "tensor(float)", ["rows", 32, 32]),
        ("size", "tensor(int64)", [3]),
    ]
    for meta in (session.get_modelmeta(), onnxfs.open(proto).session().get_modelmeta()):
        assert [meta.producer_name, meta.domain, meta.description] == texts[:3]
        assert [meta.graph_name, meta.graph_description, meta.version] == [*texts[3:], 3]
        assert meta.custom_metadata_map == {"character": "é\n" * 2000}


def test_a_caller_may_fill_in_the_shape_that_it_was_given(ort):
    proto = models.plain().model
    for session in (ort.InferenceSession(proto.SerializeToString()), onnxfs.open(proto).session()):
        session.get_inputs()[0].shape[0] = 1
        assert session.get_inputs()[0].shape == ["rows", 32]
        check(session, models.plain())


def test_the_private_attributes_that_packages_read(ort):
    class Subclass(ort.InferenceSession):
        def __init__(self, model):
            super().__init__(model, disabled_optimizers=["ConstantFolding"])
            self._session = self._required = None

    data = models.plain().model.SerializeToString()
    session = Subclass(data)
    assert (session._providers, session._provider_options) == ([CPU], {CPU: {}})
    assert (session._inputs_meta[0].name, session._outputs_meta[0].name) == ("x", "y")
    assert (session._model_path, session._model_meta.description) == (None, "")
    check(session, models.plain())


@pytest.mark.parametrize(
    ("code", "feed", "expected"),
    [
        (TensorProto.BOOL, [1, 0], [True, False]),
        (TensorProto.INT64, [1.0, 2.0], [1, 2]),
        (TensorProto.STRING, np.array(["a", 3, None, np.nan], object), ["a", "3", "None", "nan"]),
        (TensorProto.STRING, np.array([["é", "b"], ["", "d"]]).T, [["é", ""], ["b", "d"]]),
        (TensorProto.FLOAT, np.broadcast_to(np.float32(2), (2,)), [2, 2]),
        (TensorProto.FLOAT, np.float32([1, 2, 3])[::-2], [3, 1]),
        (TensorProto.FLOAT, np.zeros((2, 0), np.float32), [[], []]),
        (TensorProto.INT64, np.array(16000), 16000),
    ],
)
def test_odd_feeds(ort, code, feed, expected):
    session = ort.InferenceSession(models.identity(code).SerializeToString())
    assert session.run(None, {"x": feed})[0].tolist() == expected


def test_a_weight_given_as_an_ort_value_outlives_its_session(ort):
    session = ort.InferenceSession(models.weight_as_output().model.SerializeToString())
    (weight,) = session.run_with_ort_values(None, {})
    del session
    check(ort.InferenceSession(models.folded().model.SerializeToString()), models.folded())
    np.testing.assert_array_equal(weight.numpy(), A)


@in_pyodide
def test_it_can_be_imported_again(ort, errors, monkeypatch):
    for name in [name for name in sys.modules if name.partition(".")[0] == "onnxruntime"]:
        monkeypatch.delitem(sys.modules, name)
    again = importlib.import_module("onnxruntime")
    assert (again.InferenceSession, again.__version__) == (ort.InferenceSession, ort.__version__)
    assert again.capi.onnxruntime_pybind11_state.Fail is errors.Fail
    assert importlib.reload(again) is again
    assert again.__file__.endswith(".py")


def test_exceptions(ort, session, errors, tmp_path):
    with pytest.raises(errors.NoSuchFile):
        ort.InferenceSession(tmp_path / "absent.onnx")
    with pytest.raises(errors.InvalidProtobuf):
        ort.InferenceSession(b"not a model")
    with pytest.raises(errors.InvalidGraph):
        ort.InferenceSession(model_of([node("NoSuch", ["x"], ["y"])]).SerializeToString())
    with pytest.raises(TypeError):
        ort.InferenceSession(3)
    with pytest.raises(ValueError, match="Required inputs"):
        session.run(None, {})
    for names, feeds in [(["z"], {}), (None, {"z": X}), (None, {"x": X[0]})]:
        with pytest.raises(errors.InvalidArgument):
            session.run(names, {"x": X} | feeds)
    with pytest.raises(errors.InvalidArgument):
        session.run(None, {"x": X.astype(float)})
    check(session, models.plain())


def test_numpy_s_default_integers_and_lists_feed_int64(ort):
    session = ort.InferenceSession(models.identity(TensorProto.INT64).SerializeToString())
    for feed in (np.arange(3), [0, 1, 2]):
        np.testing.assert_array_equal(session.run([], {"x": feed})[0], np.int64([0, 1, 2]))


def test_ort_values_pass_between_runs_and_sessions(ort, session):
    array = np.zeros_like(X)
    given = ort.OrtValue.ortvalue_from_numpy(array)
    given.update_inplace(X)
    (first,) = session.run_with_ort_values(["y"], {"x": given})
    assert (first.shape(), first.data_type(), first.element_type()) == (
        [32, 32],
        "tensor(float)",
        1,
    )
    assert (first.is_tensor(), first.device_name(), first.tensor_size_in_bytes()) == (
        1,
        "cpu",
        4096,
    )
    other = ort.InferenceSession(models.constant().model.SerializeToString())
    (second,) = other.run_with_ort_values(None, {"x": first})
    np.testing.assert_allclose(other.run(None, {"x": first})[0], X @ A + B + A, atol=1e-4)
    del other
    np.testing.assert_allclose(second.numpy(), X @ A + B + A, atol=1e-4)
    np.testing.assert_array_equal(array, X)


def test_a_loop_with_io_binding(ort):
    session = ort.InferenceSession(models.accumulator().SerializeToString())
    past = ort.OrtValue.ortvalue_from_shape_and_type([0, 2], np.float32)
    for step in range(3):
        binding = session.io_binding()
        binding.bind_ortvalue_input("past", past)
        for name in ("x", "before"):
            binding.bind_cpu_input(name, np.float32([[step, 1]]))
        binding.bind_output("seen")
        binding.bind_output("y", "cpu")
        session.run_with_iobinding(binding)
        past, _ = binding.get_outputs()
    seen, y = binding.copy_outputs_to_cpu()
    assert (seen.tolist(), y.tolist()) == ([[0, 1], [1, 1], [2, 1]], [[8, 7]])


@pytest.mark.parametrize("by_address", [False, True])
def test_binding_the_caller_s_own_memory(ort, session, by_address):
    x, y, binding = np.zeros_like(X), np.zeros_like(X), session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    if by_address:
        binding.bind_output("y", "cpu", 0, TensorProto.FLOAT, y.shape, y.ctypes.data)
    else:
        binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_numpy(y))
    assert binding.get_outputs()[0].data_ptr() == y.ctypes.data
    x[:] = X
    binding.synchronize_inputs()
    session.run_with_iobinding(binding)
    binding.synchronize_outputs()
    np.testing.assert_allclose(y, X @ A + B, atol=1e-4)


def test_run_async_calls_back(ort):
    options, got, done = ort.SessionOptions(), [], threading.Event()
    options.intra_op_num_threads = 2
    session = ort.InferenceSession(models.constant().model.SerializeToString(), options)
    session.run_async(["y"], {"x": X}, lambda *given: (got.extend(given), done.set()), "mine")
    assert done.wait(60)
    np.testing.assert_array_equal(got[0], [X + A])
    assert got[1:] == ["mine", ""]


@in_pyodide
def test_what_cannot_work_says_so_by_name(ort):
    options = ort.SessionOptions()
    with pytest.raises(NotImplementedError, match="register_custom_ops_library"):
        options.register_custom_ops_library("ops.so")
    options.optimized_model_filepath = "out.onnx"
    with pytest.raises(NotImplementedError, match="optimized_model_filepath"):
        ort.InferenceSession(models.plain().model.SerializeToString(), options)
    with pytest.raises(NotImplementedError, match="'cuda'"):
        ort.OrtValue.ortvalue_from_numpy(X, "cuda")
    with pytest.raises(AttributeError, match="SparseTensor is not available in Pyodide"):
        _ = ort.SparseTensor
    with pytest.raises(ImportError, match=r"onnxruntime\.quantization"):
        importlib.import_module("onnxruntime.quantization")


@in_pyodide
def test_a_seed_is_refused_only_where_it_would_matter(ort, monkeypatch):
    monkeypatch.setattr(environment.settings, "is_seeded", False)
    noise = model_of([node("RandomUniformLike", ["x"], ["y"])]).SerializeToString()
    ort.InferenceSession(noise)
    ort.set_seed(0)
    check(ort.InferenceSession(models.plain().model.SerializeToString()), models.plain())
    with pytest.raises(NotImplementedError, match=r"set_seed .* RandomUniformLike"):
        ort.InferenceSession(noise)


def test_binding_an_output_again_replaces_its_result(ort, session):
    binding, y = session.io_binding(), np.zeros_like(X)
    binding.bind_cpu_input("x", X)
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_numpy(y))
    assert binding.get_outputs()[0].data_ptr() == y.ctypes.data


@in_pyodide
@pytest.mark.parametrize("as_bytes", [False, True])
def test_the_remedy_for_missing_data_is_onnxruntime_s(ort, errors, tmp_path, as_bytes):
    path = write(models.plain().model, tmp_path, start=0, location="absent.bin")
    with pytest.raises(errors.NoSuchFile, match=r"absent\.bin.*file_folder_path") as caught:
        ort.InferenceSession(path.read_bytes() if as_bytes else path)
    assert "base=" not in str(caught.value)
