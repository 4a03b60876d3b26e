"""What the caller holds may be closed, cut short or given away after `open`."""

import gzip
import io

import pytest

import onnxfs
from tests.io.samples import BIAS, one_tensor

DATA = BIAS.tobytes()


def problems(model):
    return [type(problem) for problem in model.verify()]


@pytest.mark.parametrize("victim", ["model", "data"])
@pytest.mark.parametrize(
    "change",
    [io.BytesIO.close, lambda file: file.truncate(3), lambda file: file.write(bytes(999))],
    ids=["closed", "shrunk", "grown"],
)
def test_verify_reports_a_file_object(victim, change):
    files = {"model": io.BytesIO(one_tensor("w")), "data": io.BytesIO(DATA)}
    with onnxfs.open(files["model"], files={"w": files["data"]}) as model:
        assert problems(model) == []
        change(files[victim])
        assert set(problems(model)) == {onnxfs.SourceChangedError}


def test_an_archive_that_is_cut_short():
    archive = io.BytesIO(gzip.compress(DATA))
    with onnxfs.open(one_tensor("w"), files={"w": gzip.GzipFile(fileobj=archive)}) as model:
        model.read()
        archive.truncate(12)
        with pytest.raises(onnxfs.SourceChangedError):
            model.read()


@pytest.mark.pyodide
def test_verify_reports_a_detached_buffer():
    import js
    from pyodide.ffi import to_js

    js_buffer = to_js(DATA).buffer
    with onnxfs.open(one_tensor("w"), files={"w": js_buffer}) as model:
        assert problems(model) == []
        js.structuredClone(js_buffer, transfer=to_js([js_buffer]))
        assert problems(model) == [onnxfs.SourceChangedError]


@pytest.mark.pyodide
def test_blob_urls(call):
    import js

    from tests.io.js_kinds import js_file

    url, data_url = (js.URL.createObjectURL(js_file("f", c)) for c in (one_tensor("w"), DATA))
    assert call(onnxfs.load_weights, url, files={"w": data_url})["w"].tolist() == BIAS.tolist()
    js.URL.revokeObjectURL(url)
    with pytest.raises(onnxfs.MissingDataError, match="revoked"):
        call(onnxfs.open, url)


@pytest.mark.native
def test_a_blob_url_outside_its_page():
    with pytest.raises(onnxfs.UnsupportedError, match="inside the page"):
        onnxfs.open("blob:https://host.invalid/1234")


def test_a_blob_url_is_no_base():
    with pytest.raises(TypeError, match="files="):
        onnxfs.load_weights(one_tensor("w"), base="blob:https://host.invalid/1234")
