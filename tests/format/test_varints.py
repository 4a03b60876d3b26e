"""Numbers of every length in typed fields, wherever the decoder's blocks end."""

import random

import numpy as np
import pytest

import onnxfs
from onnxfs._base.dtypes import BY_NAME
from onnxfs._format import typed
from tests.support.encoding import field, model_of, number, tensor, varint

FIELDS = {"int8": 5, "int16": 5, "int32": 5, "int64": 7}


@pytest.fixture(autouse=True, params=[16, 61, typed._BLOCK])
def _block(request, monkeypatch):
    monkeypatch.setattr(typed, "_BLOCK", request.param)


def load(name, count, storage):
    return onnxfs.load_weights(model_of(tensor("t", BY_NAME[name].code, [count], storage)))["t"]


@pytest.mark.parametrize("name", FIELDS)
@pytest.mark.parametrize("most_bits", [7, 14, 30, 64])
def test_a_value_is_the_low_bits_of_its_number(name, most_bits):
    draw = random.Random(most_bits)
    values = [draw.getrandbits(draw.randint(1, most_bits)) for _ in range(200)]
    expected = np.array(values, np.uint64).astype(name)
    packed = field(FIELDS[name], *map(varint, values))
    one_by_one = b"".join(number(FIELDS[name], value) for value in values)
    for storage in (packed, one_by_one):
        assert np.array_equal(load(name, len(values), storage), expected)


@pytest.mark.parametrize("before", [0, 9, 60])
@pytest.mark.parametrize("length", [11, 100])
def test_a_number_that_is_too_long_is_refused(before, length):
    numbers = bytes(before) + b"\xff" * (length - 1) + bytes(61 - before)
    with pytest.raises(onnxfs.FormatError, match="a number does not end"):
        load("int8", 61, field(5, numbers))
