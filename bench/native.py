"""Native timings. Each sample is the first call on its input in a process of its own.

A second call in one process would reuse pages that the first had faulted in, which flatters every
contender and is not how a model gets loaded.
"""

import asyncio
import gc
import os
import pickle
import re
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np

from bench import inputs
from bench.peers import peers
from bench.report import Result, Row, median_of
from bench.work import JOBS, Case, awaiting, blocking, describe

_COMMANDS = {
    "list": ["ls", "{source}"],
    "one tensor": ["get", "{source}", "{largest}", "-o", "{output}/tensor.npy"],
    "every tensor": ["get", "{source}", "-o", "{output}/tensors.npz"],
    "verify": ["verify", "{source}"],
    "save": ["convert", "{source}", "{output}/model.onnx"],
}


# Imports are not timed for any contender, so nor are those that onnxfs puts off until first use.
for _module in ("_format.typed", "_read.selection", "_format.shape_inputs", "_base.threads"):
    import_module(f"onnxfs.{_module}")


def measure(job: str, name: str, samples: int) -> Row:
    case, warm_up = _case(name), _case("1 kB")
    names = [*_contenders(job, case), *(["CLI"] if job in _COMMANDS else [])]
    timings: dict[str, list[Result | None]] = {contender: [] for contender in names}
    for _ in range(samples):
        for contender in names:
            with TemporaryDirectory(dir=inputs.FOLDER) as case.output:
                if contender == "CLI":
                    timings[contender].append(_command(job, case))
                else:
                    timings[contender].append(_forked(job, contender, warm_up, case))
    return Row(job, name, {contender: median_of(found) for contender, found in timings.items()})


def _case(name: str) -> Case:
    path = inputs.path_of(name)
    case = describe(str(path), lambda file: str(path.with_name(file)))
    case.extras["safetensors"] = inputs.safetensors_of(name)
    return case


def _contenders(job: str, case: Case) -> dict[str, Callable[[], Any]]:
    ours = {"blocking": blocking, "async": awaiting}
    return {name: partial(JOBS[job], case, call) for name, call in ours.items()} | peers(job, case)


def _forked(job: str, contender: str, warm_up: Case, case: Case) -> Result | None:
    """None if the contender fails on this input."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        result = None
        with suppress(Exception):
            result = asyncio.run(_sample(job, contender, warm_up, case))
        os.write(writer, pickle.dumps(result))
        os._exit(0)
    os.close(writer)
    with os.fdopen(reader, "rb") as pipe:
        answer = pipe.read()
    os.waitpid(child, 0)
    return pickle.loads(answer) if answer else None


async def _sample(job: str, contender: str, warm_up: Case, case: Case) -> Result:
    async def run(on: Case) -> Any:
        result = _contenders(job, on)[contender]()
        return await result if asyncio.iscoroutine(result) else result

    # Imports, and the pages that a fork has to copy, are not part of the job.
    for _ in range(2):
        with TemporaryDirectory() as warm_up.output:
            await run(warm_up)
    # A virtual machine hands idle memory back to its host, and whoever ran first would pay for it.
    np.ones(min(3 * sum(Path(file).stat().st_size for file in case.files), 8 << 30), np.uint8)
    gc.freeze()  # Nor is a collection of all that the peers' imports left on the heap.
    Path("/proc/self/clear_refs").write_text("5")
    before = _resident("VmRSS")
    started = perf_counter()
    _kept = await run(case)
    seconds = perf_counter() - started
    return Result(seconds, _resident("VmHWM") - before)


def _resident(key: str) -> int:
    return 1024 * int(re.findall(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _command(job: str, case: Case) -> Result | None:
    arguments = [argument.format_map(vars(case)) for argument in _COMMANDS[job]]
    started = perf_counter()
    done = subprocess.run([sys.executable, "-m", "onnxfs", *arguments], capture_output=True)  # noqa: PLW1510
    return None if done.returncode else Result(perf_counter() - started, None)
