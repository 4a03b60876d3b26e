"""Saving from files and URLs. None of this needs onnx."""

from pathlib import Path

import pytest

import onnxfs
from tests.support.public_files import described
from tests.support.resources import with_peak_allocation
from tests.support.runtime import run_async


def weights_at(path):
    return described(onnxfs.load_weights(path))


def test_a_model_is_saved_and_embedded_again(call, mnist_external, path):
    call(onnxfs.save, mnist_external, path, size_threshold=0)
    assert weights_at(path) == weights_at(mnist_external)
    assert call(onnxfs.save, path, path, embed=True) == [str(path)]
    assert weights_at(path) == weights_at(mnist_external)


@pytest.mark.parametrize("layout", [pytest.param("single", marks=pytest.mark.native), "external"])
def test_a_url_streams_in_few_requests_and_little_memory(find_real_model, serve, path, layout):
    real = find_real_model("minilm-quantized", layout)
    site = serve(real.directory)
    with onnxfs.open(site.url("model.onnx")) as model:
        site.reset()
        files, peak = with_peak_allocation(onnxfs.save, model, path)
    size = sum(Path(file).stat().st_size for file in files)
    assert len(site.requests) <= 15
    assert site.bytes_sent < 1.1 * size
    assert peak < 20 << 20 < size
    assert weights_at(path) == real.expected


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
    files = map(Path, onnxfs.save(mnist_external, path))
    js_blobs = call(onnxfs.save_blobs, mnist_external)
    held = {name: run_async(js_blob.arrayBuffer()).to_bytes() for name, js_blob in js_blobs.items()}
    assert held == {file.name: file.read_bytes() for file in files}


@pytest.mark.parametrize("layout", ["single", "external"])
def test_a_url_is_fetched_once_under_one_report(call, find_real_model, serve, path, layout):
    real = find_real_model("minilm-quantized", layout)
    site, reports = serve(real.directory), []
    call(onnxfs.save, site.url("model.onnx"), path, progress=reports.append)
    size = sum(file.stat().st_size for file in real.directory.iterdir())
    assert reports[-1].stats.bytes < 1.01 * size
    assert [report.finished for report in reports].index(True) == len(reports) - 1
    assert reports[-1].done == pytest.approx(size, rel=0.01)
    assert weights_at(path) == real.expected


@pytest.mark.native
def test_a_url_is_saved_in_little_memory(find_real_model, serve, path):
    url = serve(find_real_model("minilm").directory).url("model.onnx")
    assert with_peak_allocation(onnxfs.save, url, path)[1] < 24 << 20


def test_a_url_that_is_no_model_is_refused_early(serve, tmp_path, path):
    (tmp_path / "model.onnx").write_bytes(b"PK\3\4" + bytes(24 << 20))
    reports = []
    with pytest.raises(onnxfs.FormatError, match="not an ONNX model"):
        onnxfs.save(serve(tmp_path).url("model.onnx"), path, progress=reports.append)
    assert reports[-1].done < 4 << 20


def test_an_open_model_takes_no_arguments_of_open(mnist_external, path):
    with onnxfs.open(mnist_external) as model, pytest.raises(TypeError, match="is open"):
        onnxfs.save(model, path, cache=True)
