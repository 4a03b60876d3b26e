"""Long reads are split between connections where that helps, and the parts are checked."""

import asyncio
import random
from itertools import pairwise

import numpy as np
import pytest

import onnxfs
from onnxfs._io.remote.http.overlaps import OVERLAP, DistinctiveSearch, is_distinctive
from onnxfs._io.remote.splitting import Plan, Speedometer, SplitPolicy
from tests.io.remote.hosts import WITH_RANGES, load, load_async
from tests.io.remote.models import assert_same, publish, random_weights
from tests.support.runtime import run_async, until

MB = 1_000_000
SHAPES = {"table": (3000, 256), **{f"w{n}": (7 + 9000 * n,) for n in range(12)}}
"""5.4 MB."""

EVERY_RANGE = {"times": None}
HOSTS = {
    **{name: WITH_RANGES[name] for name in ("capped ranges", "link for one range", "busy")},
    "cut": {"cut": {"after": 100_000, "times": 3, "skip": 1}},
    "rate limit": {"fail": {"status": 429, "times": 2, "skip": 1}},
    "replicas": {"replicas": 2},
    "one connection": {"max_connections": 1},
    "two connections": {"max_connections": 2},
}


@pytest.fixture
def plan(monkeypatch):
    """Stands in for the measurements: `plan(n)` has the first n stretches split, or all."""

    def split(stretches=None, longest_part=400_000):
        def planned(policy, *_):
            policy.followed = getattr(policy, "followed", 0)
            return None if policy.followed == stretches else Plan(2, 4, 100_000, longest_part)

        def record(policy, *_):
            policy.followed += 1

        monkeypatch.setattr(SplitPolicy, "plan", planned)
        monkeypatch.setattr(SplitPolicy, "record", record)

    return split


@pytest.fixture
def expected(tmp_path, location):
    return publish(tmp_path, random_weights(SHAPES), location)


def size_of(folder):
    return sum(file.stat().st_size for file in folder.glob("model.*"))


def ranges(site):
    return [tuple(map(int, r.range.removeprefix("bytes=").split("-"))) for r in site.requests]


def test_a_host_that_caps_each_response_gets_several_connections(serve, tmp_path, location):
    shapes = {f"w{n}": (50_000,) for n in range(40)}
    expected = publish(tmp_path, random_weights(shapes), location)
    site = serve(tmp_path, response_mbit=16, latency_ms=50)
    load(site.url("model.onnx"), expected)
    assert site.peak >= 4
    assert len(site.requests) <= 30
    assert site.bytes_sent < 1.1 * size_of(tmp_path)


@pytest.mark.parametrize("stretches", [1, 2, None])
def test_every_call_gives_the_same_from_parts(serve, tmp_path, expected, plan, stretches):
    plan(stretches)
    site, reports = serve(tmp_path), []
    url = site.url("model.onnx")
    load(url, expected, progress=reports.append)
    assert len(site.requests) >= 5
    assert [report.done for report in reports] == sorted(report.done for report in reports)
    with onnxfs.open(url) as model:
        assert_same(model.read(), expected)
        onnxfs.save(model, tmp_path / "copy.onnx")
    assert_same(onnxfs.load_weights(tmp_path / "copy.onnx"), expected)
    assert site.wait_idle()


def test_parts_overlap_a_little(serve, tmp_path, plan):
    expected = publish(tmp_path, random_weights(SHAPES))
    plan()
    site = serve(tmp_path)
    load(site.url("model.onnx"), expected)
    _, *parts = sorted(ranges(site))
    assert {first[1] + 1 - second[0] for first, second in pairwise(parts)} == {OVERLAP}


@pytest.mark.parametrize("host", HOSTS)
def test_parts_from_any_host_with_ranges(serve, tmp_path, plan, host):
    expected = publish(tmp_path, random_weights(SHAPES))
    plan(2)
    site = serve(tmp_path, **HOSTS[host])
    load(site.url("model.onnx"), expected)
    assert site.wait_idle()


@pytest.mark.filterwarnings("ignore:The host of")
@pytest.mark.parametrize("host", [{"ignore_range": True}, WITH_RANGES["no validators"]], ids=str)
def test_one_reply_where_parts_could_not_be_trusted(serve, tmp_path, plan, host):
    expected = publish(tmp_path, random_weights(SHAPES))
    plan()
    site = serve(tmp_path, **host)
    load(site.url("model.onnx"), expected)
    assert len(site.requests) == 1


def test_parts_of_a_new_version_are_refused(serve, tmp_path, expected, location, plan):
    def replace(progress):
        if progress.done > MB and not replaced:
            replaced.append(publish(tmp_path, random_weights(SHAPES, version=1), location))

    plan()
    replaced = []
    with pytest.raises(onnxfs.SourceChangedError):
        onnxfs.load_weights(serve(tmp_path).url("model.onnx"), progress=replace)


def islands(fill):
    """Uniform wherever parts meet, with a few other values in between."""
    values = np.full(1_400_000, fill, "f4")
    values[130_007::97_001] = 3.7
    return {"w": values}


CONTENTS = {
    "random": lambda: random_weights(SHAPES),
    "zeros": lambda: islands(0),
    "ones": lambda: islands(1),
}


@pytest.mark.parametrize(
    ("shift", "stretches", "location"),
    [
        pytest.param(EVERY_RANGE, None, None, id="every range"),
        pytest.param(EVERY_RANGE | {"by": -1}, 1, "data", id="every range, backwards"),
        pytest.param({}, None, "data", id="the second part"),
        pytest.param({"skip": 6}, None, None, id="a later part"),
        pytest.param({"skip": 3}, 1, "data", id="the stream after the parts"),
    ],
)
@pytest.mark.parametrize("content", CONTENTS)
def test_a_shifted_part_is_read_again(serve, tmp_path, location, plan, content, shift, stretches):
    expected = publish(tmp_path, CONTENTS[content](), location)
    plan(stretches)
    site = serve(tmp_path, shift=shift | {"path": location or ""})
    load(site.url("model.onnx"), expected)
    assert site.wait_idle()


@pytest.mark.parametrize("content", CONTENTS)
def test_a_shifted_part_of_a_read_from_the_middle_is_refused(serve, tmp_path, plan, content):
    expected = publish(tmp_path, random_weights({"skipped": (9,)}) | CONTENTS[content](), "data")
    plan()
    site = serve(tmp_path, shift={"skip": 1, "path": "data"})
    refused = pytest.raises(onnxfs.TransportError, match="different bytes for the same place")
    with onnxfs.open(site.url("model.onnx")) as model, refused:
        model.read(list(expected)[1:])


def test_zeros_are_split_with_no_further_request(serve, tmp_path, plan):
    expected = publish(tmp_path, {"w": np.zeros(1_400_000, "f4")}, "data")
    plan(longest_part=2 * MB)
    site = serve(tmp_path)
    load(site.url("model.onnx"), expected)
    assert [request.path for request in site.requests].count("/data") == 4


def test_cancelling_stops_every_part(serve, tmp_path, plan):
    expected = publish(tmp_path, random_weights(SHAPES))
    plan()
    site = serve(tmp_path, stall={"after": 1000, "times": None})

    async def cancel():
        task = asyncio.ensure_future(load_async(site.url("model.onnx"), expected))
        await until(lambda: site.active == 4)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await asyncio.wait_for(task, 10)

    run_async(cancel())
    assert site.wait_idle()


def test_a_window_that_is_found_shows_every_short_shift():
    generator = random.Random(0)
    for _ in range(200):
        data = bytearray((generator.randbytes(generator.randint(1, 64)) * 1000)[:1000])
        assert not is_distinctive(bytes(data[:OVERLAP]))
        assert DistinctiveSearch().feed(0, bytes(data)) is None
        data[generator.randrange(64, 1000)] ^= 1
        search, step = DistinctiveSearch(), generator.randint(1, 500)
        found = (search.feed(at, bytes(data[at : at + step])) for at in range(0, 1000, step))
        offset, window = next(filter(None, found))
        assert window == data[offset : offset + OVERLAP]
        assert is_distinctive(window)


def test_a_speed_counts_only_once_it_is_steady():
    speedometer, found = Speedometer(), []
    for size in (100_000, 200_000, 400_000, 500_000):
        speedometer.add(size, 0.04, latency=0.04)
        found.append(speedometer.steady)
    assert found == [None, None, None, 12.5 * MB]


def after_a_trial(total_speed, others=0):
    policy = SplitPolicy()
    size = 4 * policy.plan(10 * MB, 100 * MB, 0.04, others).shortest_part
    policy.record(size, 4, others, 0.04 + size / total_speed, 0.04)
    return policy


@pytest.mark.parametrize(
    ("speed", "others", "helps"),
    [(40 * MB, 0, True), (11 * MB, 0, False), (40 * MB, 2, True), (20 * MB, 2, False)],
)
def test_a_trial_decides(speed, others, helps):
    assert bool(after_a_trial(speed, others).plan(10 * MB, 90 * MB, 0.04, others)) == helps


def test_splitting_ends_when_it_no_longer_helps():
    policy = after_a_trial(40 * MB)
    policy.record(16 * MB, 12, 0, 1.6, 0.04)
    assert policy.plan(10 * MB, 70 * MB, 0.04, 0) is None


@pytest.mark.parametrize(("speed", "left"), [(None, 900 * MB), (10 * MB, MB), (500 * MB, 1e10)])
def test_no_trial_where_it_could_not_pay(speed, left):
    assert SplitPolicy().plan(speed, left, 0.04, 0) is None
