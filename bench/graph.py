"""Work on a graph, beside onnx and onnx-ir: `python -m bench.graph [SAMPLES]`."""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import onnx
import onnx.utils
import onnx_ir as ir

import onnxfs
from bench import inputs
from bench.report import line, milliseconds
from onnxfs._cli import main

Contenders = tuple[Callable[[], object], ...]
"""onnxfs, onnx and onnx-ir."""


def _nodes(path: Path, _: Path) -> Contenders:
    return (
        lambda: [(n.op_type, n.inputs) for n in onnxfs.open(path).nodes],
        lambda: [(n.op_type, tuple(n.input)) for n in onnx.load(path, None, False).graph.node],
        lambda: [(n.op_type, n.inputs) for n in ir.load(path).graph],
    )


def _extract(path: Path, output: Path) -> Contenders:
    """Saves what the value a quarter of the way through the graph needs."""
    with onnxfs.open(path) as model:
        ends = [model.nodes[len(model.nodes) // 4].outputs[0]]
        starts = [value.name for value in model.extract(outputs=ends).inputs]
    return (
        lambda: onnxfs.save(onnxfs.open(path).extract(outputs=ends), output, embed=True),
        lambda: onnx.utils.extract_model(path, output, starts, ends, check_model=False),
        lambda: _extract_with_ir(path, output, starts, ends),
    )


def _extract_with_ir(path: Path, output: Path, starts: list[str], ends: list[str]) -> None:
    model = ir.load(path)
    model.graph = ir.convenience.extract(model.graph, starts, ends)
    ir.save(model, output)


def _diff(path: Path, _: Path) -> Contenders:
    def ours() -> None:
        with redirect_stdout(StringIO()):
            main(["diff", "-q", str(path), str(path)])

    def equal(arrays: Callable[[], Iterator[np.ndarray]]) -> bool:
        return all(map(np.array_equal, arrays(), arrays()))

    return (
        ours,
        lambda: equal(lambda: map(onnx.numpy_helper.to_array, onnx.load(path).graph.initializer)),
        lambda: equal(
            lambda: (v.const_value.numpy() for v in ir.load(path).graph.initializers.values())
        ),
    )


def _constants(path: Path, _: Path) -> Contenders:
    to_array = onnx.numpy_helper.to_array
    return (
        lambda: (model := onnxfs.open(path)).read(model.constants),
        lambda: [to_array(a.t) for n in onnx.load(path).graph.node for a in n.attribute],
        lambda: [a.value.numpy() for n in ir.load(path).graph for a in n.attributes.values()],
    )


_GRAPHS = ("kokoro, single", "10,000 nodes", "100,000 nodes")
_JOBS = (
    ("list the nodes", _nodes, _GRAPHS),
    ("extract and save", _extract, _GRAPHS),
    ("diff", _diff, ("kokoro, single",)),
    ("read the constants", _constants, ("Constant nodes",)),
)


def _seconds(job: Callable[[], object], output: Path) -> float:
    output.unlink(missing_ok=True)  # To replace a model safely is another job than the peers do.
    gc.collect()
    started = perf_counter()
    job()
    return perf_counter() - started


def table(samples: int) -> Iterator[str]:
    """Milliseconds, opening included."""
    yield line(["Job", "Input", "onnxfs", "onnx", "onnx-ir", "Lead"])
    yield line(["---", "---", *["--:"] * 4])
    for title, job, names in _JOBS:
        for name in names:
            with TemporaryDirectory() as folder:
                output = Path(folder, "part.onnx")
                contenders = job(inputs.path_of(name), output)
                rounds = [[_seconds(run, output) for run in contenders] for _ in range(samples)]
            ours, *peers = times = list(map(median, zip(*rounds, strict=True)))
            yield line([title, name, *map(milliseconds, times), f"{min(peers) / ours:.1f}x"])


if __name__ == "__main__":
    for row in table(int(sys.argv[1]) if sys.argv[1:] else 3):
        print(row, flush=True)
