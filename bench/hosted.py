"""Runs benchmarks in Pyodide: in Node on mounted files, and in a Chromium worker on URLs."""

import json
import re
import subprocess
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from bench import inputs
from bench.report import Result, Row, median_of
from bench.work import describe
from tests.support.site import Site

ROOT = Path(__file__).parents[1]

_FRESH = {
    "every tensor": ["async", "blocking", "onnx", "by hand", "limit"],
    "save": ["async", "onnx"],
    "session": ["async", "by hand"],
}
"""The jobs that grow the heap, which never shrinks. Each sample takes a boot of its own."""

_FRESH_SAMPLES = 3


class Host:
    def __init__(self, runtime: str, repository: Site) -> None:
        self._runtime = runtime
        self._repository = repository

    def call(self, function: str, **arguments: Any) -> Any:
        """One function, in a fresh interpreter. Without a `module:` before it, of `in_pyodide`."""
        function = function if ":" in function else f"in_pyodide:{function}"
        command = ["node", *_jspi_flags(), "bench/host.js", self._runtime, self._repository.url()]
        output = subprocess.check_output([*command, function, json.dumps(arguments)], cwd=ROOT)
        return json.loads(output.splitlines()[-1])

    def measure(self, job: str, name: str, samples: int) -> Row:
        case = self._case(name)
        if name in inputs.REAL and job in _FRESH:
            return Row(job, name, self._in_fresh_interpreters(job, case))
        timings = self.call("timings", job=job, case=case, samples=samples)
        return Row(job, name, {key: time and Result(time, None) for key, time in timings.items()})

    def _in_fresh_interpreters(self, job: str, case: dict[str, Any]) -> dict[str, Result | None]:
        arguments = {"job": job, "case": case, "warm_up": self._case("1 kB")}
        has_by_hand = job == "session" or self._runtime == "chromium"
        contenders = [name for name in _FRESH[job] if has_by_hand or name != "by hand"]
        runs: dict[str, list[Result | None]] = {contender: [] for contender in contenders}
        for _ in range(_FRESH_SAMPLES):
            for contender, found in runs.items():
                found.append(Result(*self.call("first_run", contender=contender, **arguments)))
        return {contender: median_of(found) for contender, found in runs.items()}

    def _case(self, name: str) -> dict[str, Any]:
        path = inputs.path_of(name)
        folder = str(path.parent)
        if self._runtime == "chromium":
            folder = self._repository.url(path.parent.relative_to(ROOT).as_posix())
        return asdict(describe(str(path), lambda file: f"{folder}/{file}"))


@cache
def _jspi_flags() -> list[str]:
    options = subprocess.check_output(["node", "--v8-options"], text=True)
    return re.findall(r"^ *(--experimental-wasm-(?:jspi|stack-switching))", options, re.MULTILINE)
