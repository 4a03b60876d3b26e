import asyncio
import json
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from onnx import TensorProto, helper

import onnxfs
from onnxfs._read import summary as summarizing
from tests.support.models import model_of, write_model
from tests.support.resources import with_peak_allocation
from tests.support.runtime import run_async

NUMERIC_TYPES = sorted(set(helper.get_all_tensor_dtypes()) - {TensorProto.STRING})


def tensor_of(values):
    return onnxfs.open(model_of({"w": values}).SerializeToString()).tensors["w"]


def check(summary, array):
    values = np.abs(array.astype(complex)) if array.dtype.kind == "c" else array.astype(float)
    finite = values[np.isfinite(values)]
    counts = values.size, (values == 0).sum(), np.isnan(values).sum(), np.isinf(values).sum()
    assert (summary.size, summary.zeros, summary.nans, summary.infinities) == counts
    json.dumps(summary, allow_nan=False)
    if not finite.size:
        assert summary[1:5] == (None,) * 4
        assert summary.histogram == summary.edges == []
        return
    assert (summary.minimum, summary.maximum) == pytest.approx(
        (finite.min(), finite.max()), rel=1e-15, abs=0
    )
    unit = np.abs(finite).max() or 1
    scaled = finite / unit
    near = pytest.approx((scaled.mean(), scaled.std()), abs=max(1e-12, 1e-321 / unit))
    assert (summary.mean / unit, summary.std / unit) == near
    assert summary.histogram == np.histogram(finite, summary.edges)[0].tolist()
    assert sum(summary.histogram) == finite.size


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(summarizing, "_STEP", 8)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("code", NUMERIC_TYPES, ids=TensorProto.DataType.Name)
def test_every_numeric_type(code):
    dtype = helper.tensor_dtype_to_np_dtype(code)
    array = np.random.default_rng(code).uniform(0.3, 6, (5, 7))
    if "int" in dtype.name:
        array = array.astype(int) - 3  # Negative, or wrapped round to the top of the range.
    array = (array * (3 - 4j) if dtype.kind == "c" else array).astype(dtype)
    check(tensor_of(array).summary(), array)


@pytest.mark.usefixtures("small_blocks")
def test_any_floats_give_exact_counts():
    @settings(derandomize=True, max_examples=80)
    @given(
        arrays(float, array_shapes(min_dims=0, min_side=0), fill=st.nothing()), st.integers(1, 9)
    )
    def agrees(array, bins):
        check(tensor_of(array).summary(bins=bins), array)

    agrees()


@pytest.mark.usefixtures("small_blocks")
def test_range_that_keeps_growing_still_fills_the_bins(call):
    array = np.geomspace(1e-30, 1e3, 200) * np.resize([1, -0.5], 200)
    summary = call(tensor_of(array).summary)
    check(summary, array)
    assert len(summary.histogram) == 64
    assert summary.edges[-1] - summary.edges[0] < 1.01 * np.ptp(array)


def test_integer_extremes_are_not_rounded():
    summary = tensor_of(np.array([2**64 - 1, 2**63 + 1], np.uint64)).summary()
    assert (summary.minimum, summary.maximum) == (2**63 + 1, 2**64 - 1)


def test_typed_field():
    proto = helper.make_tensor("w", TensorProto.INT64, [2, 2], [-5, 0, 300, 7])
    check(tensor_of(proto).summary(), np.array([-5, 0, 300, 7]))


@pytest.mark.parametrize(
    ("shape", "matrix"),
    [((1000,), (1, -1)), ((300, 7), (300, 7)), ((1, 3, 20, 20), (3, -1)), ((131, 133), (131, -1))],
)
def test_heat_map_is_block_means(monkeypatch, shape, matrix):
    monkeypatch.setattr(summarizing, "_STEP", 328)
    array = np.random.default_rng(0).normal(size=shape)
    array.flat[::11] = np.nan
    values = array.reshape(matrix)
    rows, columns = (
        list(pairwise(np.arange(min(n, 128) + 1) * n // min(n, 128))) for n in values.shape
    )
    blocks = [[values[slice(*row), slice(*column)] for column in columns] for row in rows]
    expected = [[np.nansum(b) / max(np.isfinite(b).sum(), 1) for b in row] for row in blocks]
    np.testing.assert_allclose(tensor_of(array).summary().heat_map, expected, atol=1e-12)


def test_refusals():
    with pytest.raises(onnxfs.UnsupportedError, match="strings have no statistics"):
        tensor_of(np.array(["a"], object)).summary()
    with pytest.raises(ValueError, match="bins must be"):
        tensor_of(np.ones(1)).summary(bins=0)


@pytest.mark.parametrize("shape", [(1, 1 << 23), (1 << 22, 2)])
def test_memory_is_bounded(tmp_path, shape):
    with onnxfs.open(write_model(tmp_path, {"w": np.ones(shape, np.float32)})) as model:
        summary, peak = with_peak_allocation(model.tensors["w"].summary)
    assert summary.mean == 1
    assert peak < 16 << 20


@pytest.mark.parametrize("external", [False, True])
def test_remote_tensor_is_fetched_once_as_one_task(tmp_path, serve, call, external):
    array = np.random.default_rng(0).normal(size=(1500, 1000)).astype(np.float32)
    write_model(tmp_path, {"w": array, "empty": array[:0]}, external=external)
    site, reports = serve(tmp_path), []
    with onnxfs.open(site.url("model.onnx"), progress=reports.append) as model:
        assert model.tensors["empty"].summary().size == 0
        for _ in range(2):
            site.reset()
            reports.clear()
            check(call(model.tensors["w"].summary), array)
            assert site.bytes_sent < array.nbytes + 1000
            assert len(site.requests) <= 2
            assert [report.finished for report in reports].count(True) == 1
            assert reports[-1].done == reports[-1].total == array.nbytes


@pytest.mark.usefixtures("small_blocks")
def test_cancelling_stops_a_local_pass(tmp_path):
    array = np.ones(1 << 20, np.float32)

    async def cancel(model):
        before = model.stats.bytes
        task = asyncio.ensure_future(model.tensors["w"].summary_async())
        while model.stats.bytes == before:  # noqa: ASYNC110
            await asyncio.sleep(0.001)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    with onnxfs.open(write_model(tmp_path, {"w": array})) as model:
        run_async(cancel(model))
        assert model.stats.bytes < array.nbytes / 2
