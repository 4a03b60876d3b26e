"""A short, seeded run of each fuzz target, without atheris."""

from importlib import import_module

import pytest

from fuzz import TARGETS
from tests.format.quirks import mutated


@pytest.mark.needs_onnx
@pytest.mark.parametrize("name", TARGETS)
def test_seeds_and_their_mutations_pass(name):
    target = import_module(f"fuzz.{name}")
    seeds = [seed for seed in target.seeds() if seed]
    assert seeds
    for seed in seeds:
        target.check(seed)
    for index in range(300):
        target.check(mutated(seeds[index % len(seeds)], index))
