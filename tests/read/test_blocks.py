"""A tensor a block at a time, and a row at a time."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, basic_indices

import onnxfs
from tests.io.remote.models import publish, weights
from tests.support.encoding import FLOAT, INT4, INT64, field, model_of, raw, tensor, varint
from tests.support.runtime import run_async


def opened(array):
    content = model_of(tensor("w", FLOAT, array.shape, raw(array.tobytes())))
    return onnxfs.open(content).initializers["w"]


async def collect(blocks):
    return [block async for block in blocks]


def test_blocks_are_bounded_and_hold_what_the_index_selects():
    @settings(derandomize=True, max_examples=150)
    @given(array_shapes(min_dims=0, min_side=0, max_dims=4), st.integers(1, 300), st.data())
    def agrees(shape, size, data):
        array = np.arange(np.prod(shape), dtype="f4").reshape(shape)
        index = data.draw(basic_indices(shape, allow_ellipsis=False))
        blocks = list(opened(array).blocks(index, size=size))
        assert np.array_equal(np.concatenate([b.ravel() for b in blocks]), array[index].ravel())
        assert all(b.nbytes <= max(size, 4) and b.ndim == array[index].ndim for b in blocks)

    agrees()


def test_blocks_are_whole_rows_where_a_row_fits():
    array = np.arange(70, dtype="f4").reshape(10, 7)
    blocks = run_async(collect(opened(array).blocks_async(size=100)))
    assert [len(block) for block in blocks] == [3, 3, 3, 1]
    assert np.array_equal(np.concatenate(blocks), array)


@pytest.mark.needs_onnx
def test_a_long_row_of_a_packed_type_is_read_once():
    packed = np.random.default_rng(0).bytes(5000)
    with onnxfs.open(model_of(tensor("w", INT4, (1, 9999), raw(packed)))) as model:
        weight, before = model.initializers["w"], model.stats.bytes
        blocks = list(weight.blocks(size=1001))
        assert model.stats.bytes - before < 5100
        assert np.array_equal(np.concatenate(blocks, axis=1), weight.numpy())


def test_a_typed_field_is_decoded_once():
    values = field(7, b"".join(map(varint, range(3000))))
    with onnxfs.open(model_of(tensor("w", INT64, (3000,), values))) as model:
        before = model.stats.requests
        assert np.concatenate(list(model.initializers["w"].blocks(size=800))).tolist() == [
            *range(3000)
        ]
        assert model.stats.requests - before == 1


def test_iterating_takes_one_request_for_many_rows(tmp_path, serve):
    expected = publish(tmp_path, weights(), "model.data")["table"]
    with onnxfs.open(serve(tmp_path).url("model.onnx")) as model:
        before = model.stats.requests
        rows = list(model.initializers["table"])
        assert model.stats.requests - before == 2  # The second checks the model's version.
    assert np.array_equal(rows, expected)
    assert all(row.ctypes.data % 64 == 0 and row.flags.writeable for row in rows)


def test_iterating_is_as_in_numpy():
    assert list(opened(np.arange(3, dtype="f4"))) == [0, 1, 2]
    assert list(opened(np.zeros((0, 3), "f4"))) == []
    assert [row.shape for row in opened(np.zeros((2, 0), "f4"))] == [(0,), (0,)]
    with pytest.raises(TypeError):
        iter(opened(np.zeros((), "f4")))


@pytest.mark.parametrize("read", [lambda t: next(t.blocks()), list, onnxfs.Tensor.summary])
def test_no_block_of_another_version_gets_out(read, tmp_path, serve):
    publish(tmp_path, weights(0), "model.data")
    with onnxfs.open(serve(tmp_path).url("model.onnx")) as model:
        publish(tmp_path, weights(1), "model.data")
        with pytest.raises(onnxfs.SourceChangedError):
            read(model.initializers["table"])


def test_mistakes_show_at_the_call():
    weight = opened(np.zeros((2, 3), "f4"))
    for index in (2, (0, 0, 0)):
        with pytest.raises(IndexError):
            weight.blocks(index)
    with pytest.raises(ValueError, match="size is"):
        weight.blocks(size=0)


@pytest.mark.parametrize("index", [..., None, True, [0, 1], (0, 1.5)], ids=str)
def test_only_integers_and_slices_select(index):
    with pytest.raises(IndexError, match="integers and slices"):
        opened(np.zeros((2, 3), "f4")).blocks(index)


def test_an_index_out_of_bounds_names_its_axis():
    with pytest.raises(IndexError, match="axis 1 with size 3"):
        opened(np.zeros((2, 3), "f4")).blocks((0, -4))
