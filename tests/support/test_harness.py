"""The fixtures work alike in both runtimes."""

import asyncio
from urllib.request import urlopen

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.public_files import describe
from tests.support.runtime import IN_PYODIDE, call_async, call_blocking, run_async


def double(x):
    return "blocking", 2 * x


async def double_async(x):
    await asyncio.sleep(0.001)
    return "async", 2 * x


class Doubler:
    def double(self, x):
        return double(x)

    async def double_async(self, x):
        return await double_async(x)


@pytest.mark.parametrize("function", [double, Doubler().double])
def test_call_finds_the_twin(function):
    assert call_blocking(function, 2) == ("blocking", 4)
    assert call_async(function, x=2) == ("async", 4)


def download(url):
    if IN_PYODIDE:
        from pyodide.http import pyfetch

        return run_async(run_async(pyfetch(url)).bytes())
    with urlopen(url) as response:
        return response.read()


def test_the_server_sees_what_a_test_writes(serve, tmp_path):
    (tmp_path / "a.bin").write_bytes(b"abc")
    site = serve(tmp_path)
    assert download(site.url("a.bin?x=1")) == b"abc"
    (request,) = site.requests
    assert (request.path, request.query, request.status, request.sent) == ("/a.bin", "x=1", 200, 3)
    site.reset()
    assert site.requests == []


@pytest.mark.parametrize("mistake", [{"latency": 5}, {"etag": "none"}, {"cut": {"bytes": 1}}])
def test_a_misspelt_behaviour_is_refused(serve, tmp_path, mistake):
    with pytest.raises(ValueError, match="refused"):
        serve(tmp_path, **mistake)


def test_the_corpus_is_whole(corpus, mnist_external):
    assert len(list(corpus.glob("*/*/model.onnx"))) > 1900
    assert mnist_external.with_suffix(".onnx.data").is_file()


@pytest.mark.needs_onnx
def test_the_recorded_answers_are_those_of_onnx(find_real_model):
    import onnx

    model = find_real_model("minilm-quantized", "external")
    tensors = onnx.load(model.path).graph.initializer
    assert {t.name: describe(onnx.numpy_helper.to_array(t)) for t in tensors} == model.expected


@pytest.mark.pyodide
def test_onnxruntime_web_can_be_imported():
    from pyodide.code import run_js

    assert hasattr(run_async(run_js("import('onnxruntime-web')")), "InferenceSession")


@given(st.binary())
def test_property_tests_can_drive_async_code(data):
    assert run_async(double_async(data)) == ("async", data + data)
