"""Reads from another origin. The folders are those that `remote-models.js` publishes."""

import asyncio
import os
from contextlib import contextmanager

import numpy as np

import onnxfs
from onnxfs._io.remote.http.client import RetryPolicy
from tests.io.remote import hosts
from tests.io.remote.models import assert_same, random_weights, scattered_weights, weights
from tests.support.runtime import until

RetryPolicy.FIRST_WAIT = 0.001
HOSTS = hosts.WITH_RANGES | hosts.WITHOUT_RANGES


def host_names():
    return list(HOSTS)


async def read_each_way(site, path, blocking, host="plain", version=0, **options):
    """How often the reads warned."""
    expected, url = weights(version), site.url(path)
    with hosts.recorded_warnings() as caught:
        for read in ("open_and_read", "load"):
            site.configure(**HOSTS[host])
            if blocking:
                getattr(hosts, read)(url, expected, **options)
            else:
                await getattr(hosts, f"{read}_async")(url, expected, **options)
    return len(caught)


@contextmanager
def setting(name, value):
    os.environ[name] = str(value)
    try:
        yield
    finally:
        del os.environ[name]


async def failure(url, blocking=False, seconds=30, **options):
    with setting("ONNXFS_TIMEOUT", seconds):
        try:
            if blocking:
                onnxfs.load_weights(url, **options)
            else:
                await onnxfs.load_weights_async(url, **options)
        except onnxfs.Error as error:
            return f"{type(error).__name__}: {error}"
    return "no error"


async def read_scattered(url, seconds):
    """Two tensors of each of many files, all at once: more requests than connections."""
    expected = scattered_weights()
    names = [name for name in expected if not name.endswith("gap")]
    with setting("ONNXFS_TIMEOUT", seconds):
        async with await onnxfs.open_async(url) as model:
            assert_same(await model.read_async(names), {name: expected[name] for name in names})
            tensors = model.initializers.values()
            arrays = await asyncio.gather(*(tensor.numpy_async() for tensor in tensors))
    assert_same(dict(zip(expected, arrays, strict=True)), expected)


async def load_many(url, blocking):
    """The 8 MB that the test of several connections publishes."""
    expected = random_weights({f"w{n}": (50_000,) for n in range(40)})
    if blocking:
        hosts.load(url, expected)
    else:
        await hosts.load_async(url, expected)


async def read_rows(url, count):
    table = weights()["table"]
    async with await onnxfs.open_async(url) as model:
        reads = (model.initializers["table"].numpy_async(n % len(table)) for n in range(count))
        assert np.array_equal(await asyncio.gather(*reads), np.resize(table, (count, 256)))
        return model.stats.requests


async def cancel(site, path):
    """The host sees each request end, long before the whole file could have come."""
    async with await onnxfs.open_async(site.url(path)) as model:
        # A body trickles and does not stall, since Chromium drains an aborted one for a while.
        for behaviour in ({"stall": {}}, {"mbit": 1}):
            site.reset()
            site.configure(**behaviour)
            task = asyncio.ensure_future(model.read_async())
            await until(lambda: site.active)
            await asyncio.sleep(0.1)
            task.cancel()
            await until(lambda: not site.active)
            assert task.cancelled()
            assert site.bytes_sent < 1_500_000
        site.configure(mbit=None)
        assert_same(await model.read_async(), weights())
