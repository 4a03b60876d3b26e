"""Saving from files and URLs. None of this needs onnx."""

import tracemalloc
from pathlib import Path

import pytest

import onnxfs
from tests.support.public_files import describe


def described(path):
    return {name: describe(array) for name, array in onnxfs.load_weights(path).items()}


def test_a_model_is_saved_and_embedded_again(call, mnist_external, path):
    call(onnxfs.save, mnist_external, path, size_threshold=0)
    assert described(path) == described(mnist_external)
    assert call(onnxfs.save, path, path, embed=True) == [str(path)]
    assert described(path) == described(mnist_external)


@pytest.mark.parametrize("layout", [pytest.param("single", marks=pytest.mark.native), "external"])
def test_a_url_streams_in_few_requests_and_little_memory(find_real_model, serve, path, layout):
    real = find_real_model("minilm-quantized", layout)
    site = serve(real.directory)
    with onnxfs.open(site.url("model.onnx")) as model:
        site.reset()
        tracemalloc.start()
        try:
            files = onnxfs.save(model, path)
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    size = sum(Path(file).stat().st_size for file in files)
    assert len(site.requests) <= 15
    assert site.bytes_sent < 1.1 * size
    assert peak < 20 << 20 < size
    assert described(path) == real.expected


def test_a_closed_model_is_refused(mnist_external, path):
    model = onnxfs.open(mnist_external)
    model.close()
    with pytest.raises(ValueError, match="closed"):
        onnxfs.save(model, path)


@pytest.mark.native
def test_blobs_need_pyodide(mnist_external):
    with pytest.raises(onnxfs.UnsupportedError, match=r"onnxfs\.save"):
        onnxfs.save_blobs(mnist_external)


@pytest.mark.pyodide
def test_blobs_hold_what_save_writes(call, mnist_external, path):
    from tests.support.runtime import run_async

    files = map(Path, onnxfs.save(mnist_external, path))
    js_blobs = call(onnxfs.save_blobs, mnist_external)
    held = {name: run_async(js_blob.arrayBuffer()).to_bytes() for name, js_blob in js_blobs.items()}
    assert held == {file.name: file.read_bytes() for file in files}
