"""The part of `bench.loopback` that runs in Chromium."""

import gc
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import js
import onnx
from pyodide.http import pyfetch

import onnxfs
from bench.work import JOBS, Case, awaiting, from_proto

Run = Callable[[], Awaitable[Any]]


async def repeated(job: str, case: dict[str, Any], samples: int) -> dict[str, float]:
    """Medians of alternating runs, after one that is not counted."""
    ours, peer = await _contenders(job, Case(**case))
    runs = [(await _time(ours), await _time(peer)) for _ in range(samples + 1)][1:]
    return {"ours": median(run[0] for run in runs), "peer": median(run[1] for run in runs)}


async def first(contender: str, case: dict[str, Any]) -> dict[str, float]:
    ours, peer = await _contenders("load_weights", Case(**case))
    return {contender: await _time(ours if contender == "ours" else peer)}


async def _time(run: Run) -> float:
    gc.collect()
    started = perf_counter()
    _kept = await run()
    return perf_counter() - started


async def _contenders(job: str, case: Case) -> tuple[Run, Run]:
    load_weights = partial(onnxfs.load_weights_async, case.source, constants=bool(case.keys))

    async def proto() -> Any:
        return onnx.load_from_string(await (await pyfetch(case.source)).bytes())

    async def arrays() -> Any:
        return from_proto("every tensor", case, await proto(), "")

    async def proto_from_file() -> Any:
        return onnx.load(case.source)

    if job == "load_weights from the cache":
        await onnxfs.prefetch_async(case.source, cache=True)
        js_cache = await js.caches.open("bench")
        await js_cache.add(case.source)

        async def bare_read() -> Any:
            return (await (await js_cache.match(case.source)).arrayBuffer()).to_bytes()

        return partial(load_weights, cache=True), bare_read
    if job == "to_onnx from a file":
        Path("model.onnx").write_bytes(await (await pyfetch(case.source)).bytes())
        case.source = "model.onnx"
    to_onnx = partial(JOBS["to_onnx"], case, awaiting)
    pairs: dict[str, tuple[Run, Run]] = {
        "open and read": (partial(JOBS["every tensor"], case, awaiting), arrays),
        "load_weights": (load_weights, arrays),
        "to_onnx": (to_onnx, proto),
        "to_onnx from a file": (to_onnx, proto_from_file),
    }
    return pairs[job]
