"""The scanner finds the same outline however it is fed, and never asks for a payload."""

import pytest

from tests.format.feeding import assert_cuts_do_not_matter, outcome, scanned
from tests.format.quirks import mutated, quirky_model
from tests.support.encoding import FLOAT, constant, field, model, raw, tensor


@pytest.mark.parametrize("seed", range(40))
def test_whole_and_byte_by_byte(seed):
    data = quirky_model(seed)
    assert outcome(data, 0) is not None
    assert_cuts_do_not_matter(data)
    assert_cuts_do_not_matter(mutated(data, seed))


def test_long_payloads_are_stepped_over():
    weight, value = (tensor("w", FLOAT, [1000], raw(byte * 4000)) for byte in (b"w", b"c"))
    data = model(field(5, weight), constant(value))
    holes = [(data[start:stop], is_weight) for start, stop, is_weight in scanned(data, 0).holes]
    assert holes == [(b"w" * 4000, True), (b"c" * 4000, False)]
