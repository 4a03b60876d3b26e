"""What a pass over a remote model fetches of the payloads that it does not want."""

import pytest

from onnxfs._base.driver import run
from onnxfs._base.memory import allocate
from onnxfs._base.meter import Meter
from onnxfs._io.remote.http.address import Address
from onnxfs._io.remote.http.client import Client
from onnxfs._io.remote.http.source import HttpSource
from onnxfs._io.remote.source import RemoteSource
from onnxfs._io.remote.splitting import Plan, SplitPolicy
from onnxfs._open.single_pass import SinglePass
from tests.io.remote.models import publish, random_weights

TABLE = 6_000_000
SHAPES = {"first": (100_000,), "table": (TABLE // 4,), "second": (100_000,), "last": (999,)}


def pass_over_the_table(site, expected):
    """The bytes that it took."""

    def choose(_, hole):
        return None if (size := hole.stop - hole.start) == TABLE else allocate(size)

    client = Client(Meter(), {}, single_pass=True)
    source = RemoteSource(HttpSource(Address.parse(site.url("model.onnx")), client), None)
    single_pass = SinglePass(source, choose, hops=True)
    run(single_pass.run(), "")
    client.close()
    wanted = [array.tobytes() for name, array in expected.items() if name != "table"]
    assert list(map(bytes, single_pass.payloads.values())) == wanted
    return client.meter.stats.bytes


@pytest.mark.parametrize("is_split", [False, True])
def test_little_of_an_unwanted_payload_is_fetched(serve, tmp_path, monkeypatch, is_split):
    expected = publish(tmp_path, random_weights(SHAPES))
    if is_split:
        monkeypatch.setattr(SplitPolicy, "plan", lambda *_: Plan(2, 4, 100_000, 1 << 24))
    assert pass_over_the_table(serve(tmp_path), expected) < 1_500_000


@pytest.mark.filterwarnings("ignore:The host of")
def test_a_host_without_ranges_is_not_asked_again(serve, tmp_path):
    expected = publish(tmp_path, random_weights(SHAPES))
    site = serve(tmp_path, ignore_range=True)
    pass_over_the_table(site, expected)
    assert len(site.requests) == 1
