"""A thousand opens, failures and cancellations leave nothing behind."""

import asyncio
import gc
import sys
import threading
from contextlib import suppress
from itertools import cycle, islice

import pytest

import onnxfs
from tests.io import kinds
from tests.io.contract import Subject
from tests.io.samples import SAMPLES
from tests.support.resources import heap_size, held_js_values, open_descriptors
from tests.support.runtime import IN_PYODIDE, run_async

KINDS = [kinds.path, kinds.descriptor, kinds.mounted]
if IN_PYODIDE:
    from tests.io import js_kinds

    KINDS += [js_kinds.blobs, js_kinds.array_buffers]


async def churn(root, rounds):
    """Loads every sample from every kind, and cancels each load at another step."""
    cases = cycle([(kind, sample) for kind in KINDS for sample in ("sound",) * 2 + (*SAMPLES,)])
    outcomes = set()
    for number, (kind, sample) in enumerate(islice(cases, rounds)):
        with Subject(kind, "async", root=root) as subject:
            load = asyncio.ensure_future(subject.open(sample, onnxfs.load_weights))
            if number % 2:
                for _ in range(1 + number % 7):
                    await asyncio.sleep(0)
                load.cancel()
            try:
                await load
                outcomes.add("loaded")
            except onnxfs.Error:
                outcomes.add("failed")
            except asyncio.CancelledError:
                outcomes.add("cancelled")
    return outcomes


def held():
    counts = {"descriptors": open_descriptors(), "threads": threading.active_count()}
    gc.collect()
    if IN_PYODIDE:
        counts["heap"] = heap_size()
        counts["proxies"] = held_js_values()
    return counts, sys.getallocatedblocks() + len(gc.get_objects())


def test_a_thousand_loads_leak_nothing(samples):
    run_async(churn(samples, 120))
    counts, objects = held()
    assert run_async(churn(samples, 1000)) == {"loaded", "failed", "cancelled"}
    counts_after, objects_after = held()
    assert all(counts_after[name] <= count for name, count in counts.items()), counts_after
    assert objects_after - objects < 500


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_model_that_is_dropped_needs_no_garbage_collection(sample, samples):
    gc.collect()
    gc.disable()
    try:
        before = open_descriptors()
        with suppress(onnxfs.Error):
            onnxfs.open(samples / sample / "model.onnx").read()
        assert open_descriptors() == before
    finally:
        gc.enable()
