"""A Python for Emscripten that is not Pyodide, imitated by a process that claims to be one."""

import subprocess
import sys

import pytest

from tools.sample_model import save_sample_model

pytestmark = pytest.mark.native

PRELUDE = """
import asyncio, pathlib, sys, sysconfig, numpy
sysconfig.get_config_vars()  # Found by the name of the platform.
sys.platform = "emscripten"
import onnxfs
"""


@pytest.fixture
def run(tmp_path):
    def run(code):
        command = sys.executable, "-c", PRELUDE + code
        return subprocess.run(command, cwd=tmp_path, text=True, capture_output=True, check=False)

    save_sample_model(tmp_path)
    return run


def test_paths_and_bytes_work(run):
    finished = run("""
with onnxfs.open("sample.onnx") as model:
    onnxfs.save(model, "copy.onnx", embed=True)
    weights = model.read()
copied = asyncio.run(onnxfs.load_weights_async(pathlib.Path("copy.onnx").read_bytes()))
numpy.testing.assert_equal(copied, weights)
print(onnxfs.environment().runtime)
""")
    assert (finished.stdout, finished.stderr) == ("emscripten\n", "")


@pytest.mark.parametrize(
    "call",
    [
        "open('http://127.0.0.1/m.onnx')",
        "open('blob:null/1')",
        "open([])",
        "open('sample.onnx', files=[])",
        "open('sample.onnx').session()",
        "save_blobs(onnxfs.open('sample.onnx'))",
    ],
)
def test_what_needs_javascript_says_so(run, call):
    error = run(f"onnxfs.{call}").stderr.splitlines()[-1]
    assert "UnsupportedError" in error
    assert "xeus-python" in error
