"""Markers and fixtures of the one suite that runs both natively and inside Pyodide."""

import gc
import math
import os
from contextlib import ExitStack
from importlib.util import find_spec

import pytest
from hypothesis import settings

from tests.support.public_files import FIXTURES, LAYOUTS, READY, REAL_MODELS, RealModel
from tests.support.runtime import IN_PYODIDE, call_async, call_blocking
from tests.support.server.process import running_server
from tests.support.site import Site

STRICT = bool(os.environ.get("ONNXFS_STRICT"))
HAS_ONNX = find_spec("onnx") is not None
NO_ONNX = "onnx is not installed: set ONNXFS_WASM_WHEELS to have it in Pyodide"
ONNX_PACKAGES = {"google", "ml_dtypes", "onnx", "onnx_ir"}
NATIVE_PACKAGES = {
    "atheris",
    "boto3",
    "dask",
    "distributed",
    "fsspec",
    "huggingface_hub",
    "moto",
    "onnxruntime",
    "platformdirs",
    "s3fs",
    "safetensors",
    "tqdm",
    "truststore",
    "urllib3",
    "venv",
    "ztensor",
}
PYODIDE_PACKAGES = {"js", "pyodide", "pyodide_js"}

# A test is slow if it is marked so, uses one of these fixtures, or has one of these in its ID.
SLOW_FIXTURES = {"find_real_model", "public_corpus"}
SLOW_TESTS = (
    "tests/package/",
    "test_dask.py",
    "test_dates.py",
    "test_soak.py",
    "test_without_posix.py",
    "a_host_that_limits_connections",
    "a_read_from_a_failing_host",
    "a_slow_host",
    "at_every_step",
    "caps_each_response",
    "command_line_examples",
    "concurrent_writers_and_readers",
    "descriptors_are_bounded",
    "does_not_use_up_the_mappings",
    "leak_nothing",
    "leave_nothing_behind",
    "never_much_slower_than_downloading",
    "no_concurrent_read_slips_past",
    "seeds_and_their_mutations",
    "shows_on_a_terminal",
    "under_caps_on_memory_and_time",
)

# Examples that do I/O take uneven time, most of all in WebAssembly.
settings.register_profile("onnxfs", deadline=None)
settings.load_profile("onnxfs")


def lacking(reason):
    """Skip for want of an optional input, unless this run is meant to have them all."""
    __tracebackhide__ = True
    if STRICT:
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason, allow_module_level=True)


class PortableModule(pytest.Module):
    """A test module that is skipped if it imports a package this runtime is known to lack."""

    def collect(self):
        try:
            return super().collect()
        except self.CollectError as error:
            if isinstance(error.__cause__, ModuleNotFoundError):
                package = (error.__cause__.name or "").partition(".")[0]
                if package in (NATIVE_PACKAGES if IN_PYODIDE else PYODIDE_PACKAGES):
                    pytest.skip(f"{self.name} needs {package}, which this runtime lacks")
                if package in ONNX_PACKAGES and not HAS_ONNX:
                    lacking(NO_ONNX)
            raise


def pytest_pycollect_makemodule(module_path, parent):
    return PortableModule.from_parent(parent, path=module_path)


def pytest_itemcollected(item):
    if SLOW_FIXTURES & {*item.fixturenames} or any(part in item.nodeid for part in SLOW_TESTS):
        item.add_marker("slow")


def pytest_collection_modifyitems(config, items):
    """Leave out the other runtime's tests, so that a skip always means something is missing."""
    foreign = "native" if IN_PYODIDE else "pyodide"
    config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker(foreign)])
    items[:] = [item for item in items if not item.get_closest_marker(foreign)]


def pytest_collection_finish():
    """Each full collection, which tests of leaks ask for, would walk all that has been imported."""
    gc.freeze()


def pytest_runtest_setup(item):
    if item.get_closest_marker("needs_onnx") and not HAS_ONNX:
        lacking(NO_ONNX)


@pytest.fixture(scope="session", autouse=True)
def no_hub_login():
    """Whoever runs the tests may be logged in to Hugging Face."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_TOKEN_PATH", os.devnull)
        for name in ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_HUB_DISABLE_IMPLICIT_TOKEN"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(params=[call_blocking, call_async], ids=["blocking", "async"])
def call(request):
    """`call(function, ...)` runs the function in one test and its `_async` twin in another."""
    return request.param


@pytest.fixture(scope="session")
def control_url():
    if IN_PYODIDE:
        # Pyodide cannot start a process, so its runner has done so.
        yield os.environ["ONNXFS_CONTROL_URL"]
    else:
        with running_server() as url:
            yield url


@pytest.fixture
def serve(control_url, monkeypatch):
    """`serve(directory, **behaviour)` gives a `Site` that lasts until the test ends."""
    with ExitStack() as sites:

        def start(directory, **behaviour):
            # A busy machine passes for a slow link, which would change request counts.
            monkeypatch.setattr("onnxfs._open.prefetch.round_timer._UNNOTICED", math.inf)
            if "response_mbit" not in behaviour:
                monkeypatch.setattr("onnxfs._io.remote.splitting._FAST_ENOUGH", 0)
            site = Site.serve(control_url, directory, **behaviour)
            sites.callback(site.close)
            return site

        yield start


def prepared(name, remedy):
    if not (FIXTURES / name / READY).exists():
        lacking(f"{name} is missing: {remedy}")
    return FIXTURES / name


@pytest.fixture(scope="session")
def public_corpus():
    return prepared("corpus", "set ONNXFS_CORPUS and run `make fixtures`")


@pytest.fixture(scope="session")
def corpus(public_corpus):
    """The folder of ONNX's backend test data."""
    return public_corpus / "onnx-backend"


@pytest.fixture(scope="session")
def mnist_external(public_corpus):
    """The path of a small model whose weights are in `mnist.onnx.data` beside it."""
    return public_corpus / "mnist-external" / "mnist.onnx"


@pytest.fixture(scope="session")
def find_real_model():
    """`find_real_model("minilm", "single")` gives that one `RealModel`."""

    def find(name, layout="single"):
        prepared(name, "run `make models`")
        return RealModel(name, layout)

    return find


@pytest.fixture(params=[(name, layout) for name in REAL_MODELS for layout in LAYOUTS], ids="-".join)
def real_model(request, find_real_model):
    return find_real_model(*request.param)
