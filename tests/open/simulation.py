"""A link that keeps its own clock, so that the cost of opening is counted and never timed."""

import random
from typing import NamedTuple

from onnxfs._base.driver import run
from onnxfs._base.meter import Meter
from onnxfs._base.ranges import extent, runs
from onnxfs._format.wire import encode_field, encode_header, tag_of
from onnxfs._io.remote.link import Link
from onnxfs._io.remote.origin import Origin
from onnxfs._io.remote.source import RemoteSource
from onnxfs._open.prefetch.prefetcher import scan_remote


class Cost(NamedTuple):
    seconds: float
    download_seconds: float
    round_trips: int
    requests: int
    share_of_bytes: float


class SimulatedHost(Origin):
    version = None

    def __init__(self, data, latency_ms, mbit, connections, request_ms):
        super().__init__("simulated", len(data), Meter())
        self.data = memoryview(data)
        self.latency, self.bandwidth = latency_ms / 1e3, mbit * 1e6 / 8
        self.link = Link()
        self.link.connections = connections
        self.link.clock = lambda: self.seconds
        self.request_seconds = request_ms / 1e3
        self.round_trips = self.abandoned = self.pause = 0
        self.stream = range(0)

    @property
    def sent(self):
        return self.meter.stats.bytes + self.abandoned

    @property
    def seconds(self):
        work = self.meter.stats.requests * self.request_seconds
        work += self.pause if self.sent else 0
        return self.round_trips * self.latency + self.sent / self.bandwidth + work

    @property
    def pinned(self):
        return self.round_trips > 0

    async def open_stream(self, start, stop):
        self.close_stream()
        self.stream = range(start, min(stop or self.size, self.size))
        self.round_trips += 1
        self.meter.count(1, 0)
        self.link.replied(self.latency)

    def close_stream(self):
        # The host goes on sending until it hears that the stream was dropped.
        self.abandoned += min(len(self.stream), self.latency * self.bandwidth / 2)
        self.stream = range(0)

    async def read(self, pieces):
        size, others, started = 0, [], self.seconds
        for offset, target in sorted(pieces, key=lambda piece: piece[0]):
            target[:] = self.data[offset : offset + len(target)]
            if offset in self.stream:
                size += offset + len(target) - self.stream.start
                self.stream = range(offset + len(target), self.stream.stop)
            else:
                others.append((offset, target))
        requests = runs(others, self.link.round_trip_bytes // self.link.connections, self.size)
        size += sum(stop - start for start, stop in map(extent, requests))
        self.round_trips += -(-len(requests) // self.link.connections)
        self.meter.count(len(requests), size)
        (self.link.transferred if requests else self.link.streamed)(size, self.seconds - started)


def open_simulated(data, latency_ms=40, mbit=100, connections=6, request_ms=0, pause_ms=0):
    """The catalog of a model, and what it cost.

    The client works for `request_ms` on each request, and is held up once, in its first read.
    """
    host = SimulatedHost(data, latency_ms, mbit, connections, request_ms)
    host.pause = pause_ms / 1e3
    catalog = run(scan_remote(RemoteSource(host, None)), "")
    return catalog, Cost(
        host.seconds,
        host.latency + host.size / host.bandwidth,
        host.round_trips,
        host.meter.stats.requests,
        host.sent / host.size,
    )


def tensor(name, values):
    header = encode_header(tag_of(1, 0), len(values)) + encode_header(tag_of(2, 0), 2)
    return header + encode_field(tag_of(8), name.encode()) + encode_field(tag_of(9), values)


def initializer(name, values):
    return encode_field(tag_of(5), tensor(name, values))


def constant(name, values):
    attribute = encode_field(tag_of(1), b"value") + encode_field(tag_of(5), tensor(name, values))
    node = encode_field(tag_of(4), b"Constant") + encode_field(tag_of(5), attribute)
    return encode_field(tag_of(1), node)


def model_of(sizes, *, field=initializer, fill=bytes, nodes=500):
    node = encode_field(tag_of(1), encode_field(tag_of(3), b"n" * 200))
    tensors = (field(f"layer.{index}.weight", fill(size)) for index, size in enumerate(sizes))
    return encode_field(tag_of(7), node * nodes + b"".join(tensors))


def irregular(count, smallest, largest):
    generator = random.Random(count)
    return [int(smallest * (largest / smallest) ** generator.random()) for _ in range(count)]


LAYOUTS = {
    "transformer": lambda: model_of([8 << 20, *[*[262144, 2048] * 4, 1 << 20, 1 << 20] * 12]),
    "widening": lambda: model_of([9 * 32**2 * 4**stage for stage in range(6) for _ in range(4)]),
    "irregular": lambda: model_of(irregular(60, 20_000, 3_000_000)),
    "irregular and small": lambda: model_of(irregular(400, 2000, 200_000)),
    "equal": lambda: model_of([96 * 1024] * 256),
    "many equal": lambda: model_of([25_000] * 800),
    "constants": lambda: model_of([600_000, 150_000, 150_000] * 30, field=constant),
    "one tensor": lambda: model_of([30 << 20]),
    "small": lambda: model_of([100_000] * 12),
    "all structure": lambda: model_of([], nodes=40_000),
}
