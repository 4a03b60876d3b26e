"""From an opened model to a session, in either runtime."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import onnxfs
from onnxfs._runtime.choose import runtime_for
from tests.runtime import models
from tests.runtime.models import check, model_of, node, write
from tests.support import encoding


@pytest.mark.parametrize("start", [None, 0, 1], ids=["inline", "external", "misaligned"])
@pytest.mark.parametrize("build", models.CASES)
def test_tensors_reach_the_runtime_wherever_they_sit(build, start, tmp_path):
    case = build()
    with onnxfs.open(write(case.model, tmp_path, start=start)) as model:
        session = model.session()
    with session:
        check(session, case)


def test_a_url_is_read_once_with_progress_and_then_cached(tmp_path, serve, call):
    case = models.plain()
    write(case.model, tmp_path, start=0)
    url, reports = serve(tmp_path).url("model.onnx"), []
    costs = []
    for _ in range(2):
        with onnxfs.open(url, cache=tmp_path / "cache", progress=reports.append) as model:
            before = model.stats.bytes
            check(call(model.session), case)
            costs.append(model.stats.bytes - before)
    assert 8192 <= costs[0] < 8300
    assert costs[1] < 100
    assert any(report.file.endswith("weights.bin") for report in reports)
    assert reports[-1].finished


def test_bytes_with_mounted_data(tmp_path):
    case = models.plain()
    path = write(case.model, tmp_path, start=0)
    data = bytearray((tmp_path / "weights.bin").read_bytes())
    session = onnxfs.open(path.read_bytes(), files={"weights.bin": data}).session()
    data[:] = bytes(len(data))
    check(session, case)


def test_a_model_proto():
    case = models.subgraphs()
    check(onnxfs.open(case.model).session(), case)


def test_a_directory_renamed_after_opening(tmp_path):
    case = models.plain()
    (tmp_path / "before").mkdir()
    with onnxfs.open(write(case.model, tmp_path / "before", start=0)) as model:
        (tmp_path / "before").rename(tmp_path / "after")
        check(model.session(), case)


def test_the_model_file_may_be_overwritten_under_a_session(tmp_path):
    case = models.plain()
    path = write(case.model, tmp_path)
    with onnxfs.open(path) as model:
        session = model.session()
    path.write_bytes(b"")
    check(session, case)


def test_keys_that_the_runtimes_reject(tmp_path):
    case = models.plain()
    keys = {"basepath": "elsewhere", "checksum": "", "colour": "red"}
    with onnxfs.open(write(case.model, tmp_path, start=0, **keys)) as model:
        check(model.session(), case)


def test_offsets_past_four_gibibytes(tmp_path):
    case = models.plain()
    with onnxfs.open(write(case.model, tmp_path, start=5 << 30)) as model:
        check(model.session(), case)


def test_a_model_that_starts_like_the_ort_format():
    case = models.plain()
    disguised = b"\x12\x06..ORTM" + case.model.SerializeToString()
    check(onnxfs.open(disguised).session(), case)


@pytest.fixture
def never_loaded(monkeypatch):
    def load(*_):
        raise AssertionError("the runtime was given the model")

    monkeypatch.setattr(type(runtime_for(None, None, None)), "load", load)


@pytest.mark.parametrize("build", [models.plain, models.subgraphs, models.function, models.sparse])
@pytest.mark.usefixtures("never_loaded")
class TestNothingReachesTheRuntime:
    def test_from_outside_the_directory(self, build, tmp_path):
        path = write(build().model, tmp_path, start=0, location="../weights.bin")
        with onnxfs.open(path) as model, pytest.raises(onnxfs.ContainmentError):
            model.session()

    def test_from_past_the_end(self, build, tmp_path):
        path = write(build().model, tmp_path, start=0)
        data = tmp_path / "weights.bin"
        data.write_bytes(data.read_bytes()[:-1])
        with onnxfs.open(path) as model, pytest.raises(onnxfs.FormatError, match="truncated"):
            model.session()


@pytest.mark.usefixtures("never_loaded")
def test_a_subgraph_s_weights_past_two_gibibytes_are_refused_unread(tmp_path, call):
    size = 2 << 30
    weight = encoding.tensor("w", encoding.UINT8, [size], encoding.external("weights.bin"))
    with (tmp_path / "weights.bin").open("wb") as data:
        data.truncate(size)
    content = encoding.model(encoding.nested(1, encoding.field(5, weight)))
    with onnxfs.open(content, base=tmp_path) as model:
        with pytest.raises(onnxfs.LimitError, match=r"2,147,483,\d+ bytes.*to the main graph"):
            call(model.session)
        assert model.stats.bytes < 1024


@pytest.mark.parametrize("attributes", [{"embed_mode": 0}, {"onnx_model_filename": "other.onnx"}])
@pytest.mark.usefixtures("never_loaded")
def test_a_context_node_may_not_name_a_file(attributes):
    context = node("EPContext", ["x"], ["y"], domain="com.microsoft", ep_cache_context="a.bin")
    context.attribute.extend(helper.make_attribute(*pair) for pair in attributes.items())
    with pytest.raises(onnxfs.ContainmentError, match="EPContext"):
        onnxfs.open(model_of([context])).session()


def test_the_runtime_s_refusal_is_an_error_with_its_text_escaped():
    with pytest.raises(onnxfs.Error, match=r"could not load.*No\\x1bSuch"):
        onnxfs.open(model_of([node("No\x1bSuch", ["x"], ["y"])])).session()
    session = onnxfs.open(models.identity(TensorProto.FLOAT)).session()
    assert session.run(None, {"x": np.float32(2)}) == [2]


def test_a_closed_model_makes_no_session():
    model = onnxfs.open(models.plain().model)
    model.close()
    with pytest.raises(ValueError, match="closed"):
        model.session()


def test_providers_as_onnxruntime_spells_them():
    case = models.plain()
    check(onnxfs.open(case.model).session(providers=[("CPUExecutionProvider", {})]), case)
