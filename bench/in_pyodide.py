"""The part of a benchmark that runs inside Pyodide, in Node or in a Chromium worker."""

import gc
import shutil
import tempfile
from collections.abc import Awaitable, Callable
from importlib import import_module
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import js
import numpy as np
import pyodide_js
from pyodide.http import pyfetch


async def imports(path: str) -> dict[str, float]:
    """Seconds to import each package after numpy. onnxfs leaves part of that to its first call."""
    started = perf_counter()
    onnxfs = import_module("onnxfs")
    imported = perf_counter()
    onnxfs.load_weights(path)
    loaded = perf_counter()
    import_module("onnx")
    return {
        "`import onnxfs`": imported - started,
        "The same, and loading a 1 kB model": loaded - started,
        "`import onnx`": perf_counter() - loaded,
    }


async def timings(job: str, case: dict[str, Any], samples: int) -> dict[str, float | None]:
    """Medians of alternating runs, after one that is not counted. None where one fails."""
    contenders = _contenders(job, case)
    found: dict[str, list[float]] = {name: [] for name in contenders}
    failed = set()
    for _ in range(samples + 1):
        for name in [name for name in contenders if name not in failed]:
            try:
                found[name].append(await _time(contenders[name]))
            except Exception:
                failed.add(name)
    return {name: None if name in failed else median(times[1:]) for name, times in found.items()}


async def first_run(
    job: str, case: dict[str, Any], warm_up: dict[str, Any], contender: str
) -> tuple[float, int]:
    """Seconds and heap growth in a fresh interpreter, whose heap has yet to grow."""
    # This gets imports out of the way, but leaves a session to start its runtime.
    await _time(
        _contenders("every tensor" if job == "session" else job, warm_up)[
            "async" if job == "session" else contender
        ]
    )
    run = _contenders(job, case)[contender]
    before = pyodide_js._module.HEAP8.length
    return await _time(run), pyodide_js._module.HEAP8.length - before


async def first_answer(contender: str, urls: list[str]) -> float:
    """Seconds from a URL to MiniLM's output for one sentence, the runtime's start included."""
    ids = [101, 2023, 2003, 2019, 2742, 6251, 28_000, 102]
    started = perf_counter()
    if contender == "by hand":
        await js.bench.firstOutput(*urls)
    else:
        import onnxfs

        del js.globalThis.ort  # So that onnxfs starts the runtime as it does by default.
        dist = f"{js.location.origin}/node_modules/onnxruntime-web/dist/"
        session = await onnxfs.load_session_async(urls[0], lazy=contender == "lazy", ort=dist)
        feeds = {value.name: np.ones((1, len(ids)), np.int64) for value in session.get_inputs()}
        await session.run_async(None, feeds | {"input_ids": np.array([ids], np.int64)})
    return perf_counter() - started


async def listings(url: str, samples: int) -> list[dict[str, float]]:
    from bench.work import time_listing

    return [await time_listing(url) for _ in range(samples)]


async def _time(run: Callable[[str], Awaitable[Any]]) -> float:
    output = tempfile.mkdtemp()
    try:
        gc.collect()
        started = perf_counter()
        _kept = await run(output)
        return perf_counter() - started
    finally:
        shutil.rmtree(output)


def _contenders(job: str, fields: dict[str, Any]) -> dict[str, Callable[[str], Awaitable[Any]]]:
    from bench.work import JOBS, Case, awaiting, blocking, from_proto, with_onnx

    case = Case(**fields)
    is_remote = case.source.startswith("http")

    def ours(call: Any) -> Callable[[str], Awaitable[Any]]:
        async def run(output: str) -> Any:
            case.output = output
            result = await JOBS[job](case, call)
            if job != "session":
                return result
            feeds = {value.name: np.ones((1, 8), np.int64) for value in result.get_inputs()}
            return await call(result, "run", None, feeds)

        return run

    async def onnx_route(output: str) -> Any:
        import onnx

        case.output = output
        if not is_remote:
            return with_onnx(job, case, case.source)
        if len(case.files) == 1 and job not in ("verify", "save"):
            model = onnx.load_from_string(await (await pyfetch(case.source)).bytes())
            return model if job == "to_onnx" else from_proto(job, case, model, "")
        folder = Path(output, "download")
        folder.mkdir()
        for url in case.files[: 1 if job == "list" else None]:
            js_bytes = js.Uint8Array.new(await (await pyfetch(url)).buffer())
            pyodide_js.FS.writeFile(str(folder / url.rpartition("/")[2]), js_bytes, canOwn=True)
        return with_onnx(job, case, str(folder / "model.onnx"))

    async def by_hand(_: str) -> Any:
        if job == "session":
            return await js.bench.firstOutput(*case.files)
        return [await js.bench.keep(url) for url in case.files]

    async def limit(_: str) -> Any:
        if is_remote:
            return [await js.bench.drain(url) for url in case.files]
        return [Path(file).read_bytes() for file in case.files]

    found = {"async": ours(awaiting), "blocking": ours(blocking)}
    found |= {"by hand": by_hand} if job == "session" else {"onnx": onnx_route}
    if job == "every tensor":
        found |= {"limit": limit} | ({"by hand": by_hand} if is_remote else {})
    return found
