"""`load_session` fetches each byte once, and reports the whole wait."""

from itertools import groupby

import numpy as np
import onnx
import pytest
from onnx.helper import make_node

import onnxfs
from tests.support.protos import make_model, tensors_from, value
from tests.support.resources import open_descriptors

RANDOM = np.random.default_rng(0)
FIRST, SECOND = RANDOM.random((2, 700, 700), np.float32)
BIAS = RANDOM.random(700, np.float32)
FEEDS = {"x": np.ones((1, 700), np.float32)}


@pytest.fixture(params=[False, True], ids=["single", "external"])
def path(request, tmp_path):
    typed = onnx.helper.make_tensor("bias", onnx.TensorProto.FLOAT, BIAS.shape, BIAS)
    nodes = [
        make_node("Constant", [], ["second"], value=onnx.numpy_helper.from_array(SECOND)),
        make_node("MatMul", ["x", "first"], ["a"]),
        make_node("MatMul", ["a", "second"], ["b"]),
        make_node("Add", ["b", "bias"], ["y"]),
    ]
    tensors = tensors_from({"first": FIRST, "bias": typed})
    proto = make_model(nodes, [value("x", shape=[1, 700])], [value("y")], tensors)
    proto.graph.node[0].doc_string = "A long text. " * 500
    onnx.save(proto, tmp_path / "m.onnx", save_as_external_data=request.param, location="m.data")
    return tmp_path / "m.onnx"


def test_each_byte_is_fetched_once(path, serve, call):
    site, reports = serve(path.parent), []
    with call(onnxfs.load_session, site.url(path.name), progress=reports.append) as session:
        (found,) = session.run(None, FEEDS)
    np.testing.assert_allclose(found, FEEDS["x"] @ FIRST @ SECOND + BIAS, rtol=1e-4)
    size = sum(file.stat().st_size for file in path.parent.iterdir())
    assert size <= sum(request.sent for request in site.requests) < size + 100
    assert len(site.requests) <= 5
    phases = [phase for phase, _ in groupby(report.phase for report in reports)]
    assert phases == ["reading", "starting", "loading", "done"]
    assert [report.finished for report in reports].count(True) == 1
    assert [report.done for report in reports] == sorted(report.done for report in reports)
    assert reports[-1].total == pytest.approx(size, abs=100)


def test_a_second_load_comes_from_the_cache(path, serve, tmp_path_factory):
    site, cache = serve(path.parent), tmp_path_factory.mktemp("cache")
    with onnxfs.load_session(site.url(path.name), cache=cache) as first:
        site.reset()
        with onnxfs.load_session(site.url(path.name), cache=cache) as second:
            assert np.array_equal(first.run(None, FEEDS), second.run(None, FEEDS))
    assert sum(request.sent for request in site.requests) < 10


def test_no_file_stays_open(path):
    onnxfs.load_session(path).close()
    before = open_descriptors()
    with onnxfs.load_session(path, lazy=True):
        assert open_descriptors() == before
