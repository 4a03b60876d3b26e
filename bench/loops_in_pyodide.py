"""The part of `bench.loops` that runs in Pyodide."""

import json
import os
from math import isclose
from statistics import median
from time import perf_counter

import js
import numpy as np
from pyodide.code import run_js
from pyodide.ffi import to_js

import onnxfs
from bench.loop_models import LOOPS, Loop


async def timings(root: str, minilm: str, samples: int) -> dict[str, list[float]]:
    """Seconds a step, for onnxfs and by hand. `root` is the repository's URL."""
    os.environ["ONNXFS_ORT_THREADS"] = "1"
    js.ort.env.wasm.numThreads = 1
    js_loops = await run_js("(url) => import(url)")(f"{root}bench/loops.js")
    found = {}
    for name, build in LOOPS.items():
        loop = build()
        source = loop.model or await onnxfs.read_bytes_async(minilm)
        description = json.dumps({"feeds": loop.feeds, "links": loop.links, "output": loop.output})
        js_steps = await js_loops.loop(to_js(source), description)
        with onnxfs.open(source) as model:
            session = await model.session_async(ort=f"{root}node_modules/onnxruntime-web/dist/")
        ours, by_hand = [], []
        for _ in range((samples + 1) * loop.turns):
            seconds, total = _steps(session, loop)
            ours.append(seconds)
            start = perf_counter()
            expected = await js_steps(loop.steps)
            by_hand.append(perf_counter() - start)
            if not isclose(total, expected, rel_tol=1e-4, abs_tol=1e-4):
                raise AssertionError(f"{name}: {total} from onnxfs, and {expected} by hand")
        found[name] = [median(times[loop.turns :]) / loop.steps for times in (ours, by_hand)]
    return found


def _steps(session: onnxfs.Session, loop: Loop) -> tuple[float, float]:
    """The time for all the steps, and a sum from the last."""
    feeds = {
        name: np.full(shape, value, type_) for name, (type_, shape, value) in loop.feeds.items()
    }
    initial = {name: feeds.pop(name) for name in loop.links.values()}
    run = session.with_state(loop.links, initial).run if loop.links else session.run
    start = perf_counter()
    for _ in range(loop.steps):
        (output,) = run([loop.output], feeds)
    return perf_counter() - start, float(output.ravel()[:64].sum(dtype=float))
