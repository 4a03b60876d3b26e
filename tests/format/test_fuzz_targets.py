"""A short, seeded run of each fuzz target, without atheris."""

from importlib import import_module

import pytest

from fuzz import TARGETS
from tests.format.quirks import mutated

MARKS = {"location": pytest.mark.xfail(reason="`1:w` is accepted, which ntpath takes for a drive")}


@pytest.mark.needs_onnx
@pytest.mark.parametrize("name", [pytest.param(n, marks=MARKS.get(n, ())) for n in TARGETS])
def test_seeds_and_their_mutations_pass(name):
    target = import_module(f"fuzz.{name}")
    seeds = [seed for seed in target.seeds() if seed]
    assert seeds
    for seed in seeds:
        target.check(seed)
    for index in range(300):
        target.check(mutated(seeds[index % len(seeds)], index))
