"""An index means what it means to numpy, and reads only what it needs."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as st_numpy

import onnxfs
from onnxfs._base.dtypes import BY_NAME, to_numpy
from onnxfs._format.packing import from_array
from onnxfs._read.selection import select
from tests.support.encoding import field, model_of, raw, tensor

SHAPES = [(), (0, 3), (9,), (1500,), (7, 3), (6, 301), (5, 4, 300), (3, 300, 2), (2, 3, 2, 270)]


def opened(shape, name="float32", *, typed=False):
    type_ = BY_NAME[name]
    noise = np.random.default_rng(0).integers(0, min(1 << type_.bits, 100), shape, np.uint8)
    array = noise.view(to_numpy(type_)) if type_.bits < 8 else noise.astype(name)
    values = bytes(from_array(array, type_))
    storage = field(5, values) if typed else raw(values)
    return onnxfs.open(model_of(tensor("t", type_.code, shape, storage))), array


@st.composite
def indices(draw, shape):
    """Any mixture of terms, some of them out of bounds or too many."""
    terms = []
    for axis in range(draw(st.integers(0, len(shape) + 1))):
        size = shape[axis] if axis < len(shape) else 1
        position = st.integers(-size - 1, size)
        options = [
            position,
            st.slices(size + 2),
            st.slices(size + 2),
            st.lists(position, min_size=2, max_size=2),
            st_numpy.arrays(np.int16, (3, 1), elements=position),
            st_numpy.arrays(bool, shape[axis : axis + 1]),
            st_numpy.arrays(bool, shape[axis : axis + 2]),
            st.sampled_from([None, ..., True]),
        ]
        terms.append(draw(st.one_of(options)))
    return terms[0] if len(terms) == 1 else tuple(terms)


@pytest.mark.parametrize(
    ("name", "typed"),
    [
        ("float32", False),
        ("uint8", True),
        *(
            pytest.param(name, False, marks=pytest.mark.needs_onnx)
            for name in ("int4", "uint2", "float6_e2m3fn")
        ),
    ],
)
# Older numpy only warns of an index that is out of bounds, if the result is empty.
@pytest.mark.filterwarnings("error:Out of bound index:DeprecationWarning")
@settings(derandomize=True, max_examples=80)
@given(data=st.data(), shape=st.sampled_from(SHAPES))
def test_any_index_agrees_with_numpy(name, typed, data, shape):
    model, array = opened(shape, name, typed=typed)
    index = data.draw(indices(shape))
    try:
        expected = array[index]
    except (IndexError, DeprecationWarning):
        with pytest.raises(IndexError):
            model.initializers["t"][index]
        return
    actual = model.initializers["t"][index]
    assert (type(actual), actual.shape, actual.dtype) == (
        type(expected),
        expected.shape,
        array.dtype,
    )
    assert actual.tobytes() == expected.tobytes()
    if isinstance(actual, np.ndarray):
        assert actual.flags.writeable
        assert actual.ctypes.data % 64 == 0


@pytest.mark.parametrize(
    ("index", "size"),
    [
        (5, 4000),
        (slice(10, 20), 40_000),
        (slice(None, None, -50), 8000),
        ([3, 90, 3], 8000),
        (np.arange(100) == 7, 4000),
        ((5, slice(10, 20)), 40),
        ((..., 0), 400),
        ((-1, -1), 4),
        (slice(0, 0), 0),
    ],
    ids=str,
)
def test_an_index_reads_only_its_bytes(index, size, call):
    model, array = opened((100, 1000))
    before = model.stats.bytes
    assert np.array_equal(call(model.initializers["t"].numpy, index), array[index])
    assert model.stats.bytes - before == size


def test_bounds_do_not_matter_when_nothing_is_picked():
    model, array = opened((7, 3))
    index = [[99]], [False] * 3
    assert model.initializers["t"][index].shape == array[index].shape


def test_scattered_points_are_not_one_range_each():
    every_other = np.arange(0, 2000, 2)
    assert len(select((2000, 2000), 32, (every_other, every_other)).spans()) == 1000


def test_an_axis_may_be_longer_than_a_32_bit_length():
    assert select((1 << 33, 2), 8, (slice(1, None), 0)).spans() == [(2, 1 << 34)]


@pytest.mark.parametrize("index", [1.5, "a", [0.5], (..., ...)], ids=str)
def test_what_is_no_index(index):
    with pytest.raises(IndexError):
        opened((7, 3))[0].initializers["t"][index]


def test_picking_rows_does_not_need_masked_arrays(monkeypatch):
    """Importing them takes Pyodide far longer than the read."""
    model, array = opened((6, 301))
    monkeypatch.setattr(np, "ma", None)
    assert np.array_equal(model.initializers["t"][[[5, 1], [-1, 0]]], array[[[5, 1], [-1, 0]]])


@pytest.mark.needs_onnx
@pytest.mark.parametrize("name", ["int4", "uint2", "float6_e2m3fn"])
@pytest.mark.parametrize("shape", [(3, 40, 4100), (3, 44, 4101), (3, 41, 4101)], ids=str)
def test_packed_types_are_narrowed_on_inner_axes(name, shape):
    model, array = opened(shape, name)
    weight = model.initializers["t"]
    for index in np.s_[1, 5], np.s_[:, -1, 4097:], np.s_[::2, [9, 2], 7], np.s_[2, 3:6, ::-1001]:
        before = model.stats.bytes
        assert weight[index].tobytes() == array[index].tobytes()
        if shape[1] % 4 == 0:  # Otherwise a position of the first axis may begin within a byte.
            assert model.stats.bytes - before < weight.nbytes / 5
