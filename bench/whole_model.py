"""The calls that fetch a whole model, timed. This module also runs in Pyodide."""

import gc
import sys
from contextlib import nullcontext
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any
from unittest.mock import patch

import onnxfs
from onnxfs._io.remote.http.transfer import Transfers

CALLS = ("load_weights", "load_session", "save", "prefetch")
_IN_BROWSER = sys.platform == "emscripten"


async def time_calls(
    url: str, warm_up_url: str, calls: list[str], *, split: bool = True
) -> dict[str, float]:
    """Seconds for each. A small model goes first, for imports and for the runtime's start."""
    seconds = {}
    for name in calls:
        await _time(name, warm_up_url)
        with nullcontext() if split else patch.object(Transfers, "may_split", new=False):
            seconds[name] = await _time(name, url)
    return seconds


async def _time(name: str, url: str) -> float:
    with TemporaryDirectory() as folder:
        options: dict[str, Any] = {}
        if name == "save":
            options["path"] = f"{folder}/model.onnx"
        elif name == "prefetch":
            options["cache"] = cache = _IN_BROWSER or folder
            await onnxfs.clear_cache_async(cache)
        elif name == "load_session" and _IN_BROWSER:
            import js

            options["ort"] = f"{js.location.origin}/node_modules/onnxruntime-web/dist/"
        gc.collect()
        started = perf_counter()
        _kept = await getattr(onnxfs, f"{name}_async")(url, **options)
        return perf_counter() - started
