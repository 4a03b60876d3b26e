"""Print every benchmark. It needs Linux, the real models and the wasm wheels."""

import argparse
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from bench import (
    connections,
    editing,
    first_answer,
    graph,
    inputs,
    links,
    loopback,
    loops,
    native,
    overheads,
    report,
)
from bench.hosted import ROOT, Host
from bench.work import JOBS
from tests.support.server.process import running_server
from tests.support.site import Site

_SELF_CONTAINED: dict[str, Callable[[int], Iterator[str]]] = {
    "first-answer": first_answer.table,
    "connections": connections.table,
    "loops": loops.table,
    "graph": graph.table,
    "editing": editing.table,
    "overheads": overheads.table,
    "loopback": loopback.table,
}
SECTIONS = ("native", "node", "chromium", "links", "import", *_SELF_CONTAINED)
_MAIN = ["minilm, single", "minilm, external", "kokoro, single", "kokoro, external"]
_EVERY_INPUT = [*inputs.REAL, *inputs.GENERATED]
_AWKWARD = ["1 kB", "20,000 tensors", "100,000 nodes", "Constant nodes", "typed fields", "4-bit"]

NATIVE_ROWS = {
    "list": _EVERY_INPUT,
    "one tensor": [*_MAIN, "1 kB", inputs.HUGE],
    "slice": [*_MAIN, inputs.HUGE],
    "every tensor": _EVERY_INPUT,
    "to_onnx": [*_MAIN, *_AWKWARD],
    "verify": [*_MAIN, *_AWKWARD],
    "save": [*_MAIN, *_AWKWARD, inputs.HUGE],
    "session": [*_MAIN, "1 kB"],
}
PYODIDE_ROWS = {job: ["minilm, single", "kokoro, external"] for job in JOBS} | {
    "every tensor": [*_MAIN, *_AWKWARD],
    "session": _MAIN[:2],
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--section", action="append", choices=SECTIONS)
    parser.add_argument("--only", default="", help="a pattern for 'job: input', such as 'list: k'")
    parser.add_argument("--samples", type=int, default=3)
    parser.add_argument("--model", type=Path, action="append", help="list this file over the links")
    options = parser.parse_args()
    # In a process of its own: memory that it freed would be reused by the forked samples.
    subprocess.run([sys.executable, "-m", "bench.inputs"], check=True)
    with running_server() as control_url:
        for section in options.section or SECTIONS:
            print(f"\n## {section}\n")
            for line in _section(section, options, control_url):
                print(line, flush=True)


def _section(section: str, options: argparse.Namespace, control_url: str) -> Iterator[str]:
    def rows(
        measure: Callable[[str, str, int], report.Row], chosen: dict[str, list[str]]
    ) -> Iterator[report.Row]:
        for job, names in chosen.items():
            for name in names:
                if re.search(options.only, f"{job}: {name}"):
                    yield measure(job, name, options.samples)

    if table := _SELF_CONTAINED.get(section):
        return table(options.samples)
    repository = Site.serve(control_url, ROOT)
    if section == "native":
        peers = ["onnx", "onnx-ir", "ztensor", "safetensors", "onnxruntime"]
        return report.table(rows(native.measure, NATIVE_ROWS), peers, ["blocking", "async", "CLI"])
    if section == "links":
        paths = {path.stem: path for path in options.model or ()} or links.single_files()
        chosen = {name: path for name, path in paths.items() if re.search(options.only, name)}
        return links.table(control_url, chosen, Host("chromium", repository), options.samples)
    if section == "import":
        return _imports(Host("node", repository), options.samples)
    measured = rows(Host(section, repository).measure, PYODIDE_ROWS)
    return report.table(measured, ["onnx", "by hand"], ["async", "blocking"])


def _imports(node: Host, samples: int) -> Iterator[str]:
    runs = [node.call("imports", path=str(inputs.path_of("1 kB"))) for _ in range(samples)]
    yield report.line(["In Pyodide, after numpy", "ms"])
    yield report.line(["---", "--:"])
    for name in runs[0]:
        yield report.line([name, report.milliseconds(median(run[name] for run in runs))])


if __name__ == "__main__":
    main()
