"""What opening a remote model costs, in round trips and bytes."""

from functools import lru_cache
from itertools import product

import pytest

import onnxfs
from tests.open.simulation import (
    LAYOUTS,
    constant,
    initializer,
    irregular,
    model_of,
    open_simulated,
)
from tests.support.resources import with_peak_allocation

LINKS = [(5, 1000), (40, 100), (150, 20), (100, 1000), (600, 2), (1, 10)]


@lru_cache(maxsize=1)
def layout(name):
    return LAYOUTS[name]()


def places(catalog):
    return [(key, record.offset, record.nbytes) for key, record, _ in catalog.entries]


def places_read_locally(data):
    with onnxfs.open(data) as model:
        return [(key, tensor.offset, tensor.nbytes) for key, tensor in model.tensors.items()]


@pytest.mark.parametrize("name", LAYOUTS)
def test_opening_is_never_much_slower_than_downloading(name):
    expected = places_read_locally(layout(name))
    for (latency_ms, mbit), connections in product(LINKS, (6, 12)):
        catalog, cost = open_simulated(layout(name), latency_ms, mbit, connections)
        assert places(catalog) == expected
        bound = 1.2 * cost.download_seconds + 2 * latency_ms / 1e3
        assert cost.seconds <= bound, (latency_ms, mbit, cost)


@pytest.mark.parametrize(
    "name", ["transformer", "widening", "irregular", "constants", "one tensor"]
)
def test_large_tensors_are_hopped_over(name):
    cost = open_simulated(layout(name))[1]
    assert cost.download_seconds >= 1.5 * cost.seconds, cost


@pytest.mark.parametrize("pause_ms", [0, 40])
def test_hopping_gives_way_where_requests_cost_more_than_the_link(pause_ms):
    data = model_of(irregular(160, 10_000, 1_500_000), field=constant)
    cost = open_simulated(data, latency_ms=1, mbit=2000, request_ms=3, pause_ms=pause_ms)[1]
    assert cost.seconds <= 1.2 * cost.download_seconds + 0.1 + pause_ms / 1e3, cost
    assert cost.requests < 40


@pytest.mark.parametrize("name", ["transformer", "irregular", "constants"])
def test_costly_requests_do_not_end_hopping_on_a_slow_link(name):
    cost = open_simulated(layout(name), latency_ms=40, mbit=50, request_ms=3)[1]
    assert cost.download_seconds >= 2 * cost.seconds, cost


@pytest.mark.parametrize("nodes", [10, 2000, 6000, 100_000])
def test_structure_alone_takes_at_most_three_round_trips(nodes):
    for latency_ms, mbit in LINKS:
        assert open_simulated(model_of([], nodes=nodes), latency_ms, mbit)[1].round_trips <= 3


def test_what_streams_by_stays_out_of_the_heap():
    data = layout("many equal")
    (_, cost), peak = with_peak_allocation(open_simulated, data)
    assert cost.share_of_bytes > 0.9
    assert peak < len(data) / 5


def test_the_link_is_not_measured_while_hopping_wins_on_any_link():
    data = model_of([2 << 20] * 40)
    assert open_simulated(data, latency_ms=5, mbit=1000, request_ms=2)[1].share_of_bytes < 0.04


def test_weights_that_look_like_headers_do_not_change_the_result():
    decoy = initializer("decoy", bytes(3000))
    data = model_of(irregular(60, 20_000, 3_000_000), fill=lambda size: (decoy * 1000)[:size])
    assert places(open_simulated(data)[0]) == places_read_locally(data)


@pytest.mark.native
@pytest.mark.parametrize("connections", [6, 12])
@pytest.mark.parametrize(
    ("name", "speed_up", "share_of_bytes"),
    [
        ("minilm", 8, 0.05),
        ("kokoro", 6, 0.05),
        ("minilm-quantized", 1.5, 0.3),
        ("kokoro-quantized", 1.5, 0.3),
    ],
)
def test_real_models(find_real_model, name, speed_up, share_of_bytes, connections):
    cost = open_simulated(find_real_model(name).path.read_bytes(), connections=connections)[1]
    assert cost.download_seconds >= speed_up * cost.seconds
    assert cost.share_of_bytes < share_of_bytes
    assert cost.requests <= 600
