"""Native timings. Each sample is the first call on its input in a process of its own.

Later calls in one process, as a notebook makes them, can reuse pages that the first faulted in.
For "every tensor" their time follows a slash.
"""

import asyncio
import gc
import os
import pickle
import re
import subprocess
import sys
from collections.abc import Callable, Container
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import onnxfs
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

_REPEATS = 3
_PUT_OFF = (
    *("_format.typed", "_format.packing", "_format.external", "_format.signature"),
    *("_format.shape_inputs", "_read.selection", "_base.threads"),
)

# Imports are not timed for any contender, so nor are those that onnxfs puts off until first use.
for _module in _PUT_OFF:
    import_module(f"onnxfs.{_module}")


def measure(job: str, name: str, samples: int, only: Container[str] | None = None) -> Row:
    """`only` names the contenders to run, if not all of them."""
    case, warm_up = _case(name), _case("1 kB")
    names = [*_contenders(job, case), *(["CLI"] if job in _COMMANDS else [])]
    names = [contender for contender in names if only is None or contender in only]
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

    async def timed() -> float:
        started = perf_counter()
        _freed_after_timing = await run(case)
        return perf_counter() - started

    # Imports, and the pages that a fork has to copy, are not part of the job.
    for _ in range(2):
        with TemporaryDirectory() as warm_up.output:
            await run(warm_up)
    size = sum(Path(file).stat().st_size for file in case.files)
    inputs.reclaim_memory(size)
    gc.freeze()  # Nor is a collection of all that the peers' imports left on the heap.
    Path("/proc/self/clear_refs").write_text("5")
    before = _resident("VmRSS")
    seconds = await timed()
    peak = _resident("VmHWM") - before
    if job != "every tensor" or size > 1 << 30:
        return Result(seconds, peak)
    return Result(seconds, peak, median([await timed() for _ in range(_REPEATS)]))


def _resident(key: str) -> int:
    return 1024 * int(re.findall(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _command(job: str, case: Case) -> Result | None:
    arguments = [argument.format_map(vars(case)) for argument in _COMMANDS[job]]
    return time_python("-m", "onnxfs", *arguments)


def time_python(*arguments: str) -> Result | None:
    """A whole process. None if it fails."""
    command, environment = [sys.executable, *arguments], _with_bytecode()
    started = perf_counter()
    done = subprocess.run(command, capture_output=True, env=environment, check=False)
    return None if done.returncode else Result(perf_counter() - started, None)


@cache
def _with_bytecode() -> dict[str, str]:
    """An installed package comes compiled, and a checkout may not be."""
    environment = os.environ | {
        "PYTHONPYCACHEPREFIX": str(inputs.FOLDER / "bytecode"),
        "PYTHONDONTWRITEBYTECODE": "",
    }
    package = str(Path(onnxfs.__file__).parent)
    for arguments in (["-m", "compileall", "-q", package], ["-c", "import numpy, onnxfs._cli"]):
        subprocess.run([sys.executable, *arguments], env=environment, check=True)
    return environment
