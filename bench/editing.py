"""Editing and saving a model, beside onnx and onnx-ir. Each sample is a process of its own."""

import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import onnx
import onnx_ir as ir
import urllib3
from onnx import numpy_helper

import onnxfs
from bench import inputs, report
from bench.report import Result, Row, line, median_of
from tests.support.public_files import RealModel
from tests.support.resources import resident_bytes
from tests.support.server.process import running_server
from tests.support.site import Site

_DATA = "model.onnx.data"
_LARGE = 1024


def _edit_ours(source: str, output: str) -> None:
    with onnxfs.open(source) as model:
        edited = model.to_ir()
    edited.graph.node(0).name = "edited"
    onnxfs.save(edited, output)


def _edit_ir(source: str, output: str) -> None:
    edited = ir.load(source)
    edited.graph.node(0).name = "edited"
    ir.save(edited, output, external_data=_DATA)


def _edit_onnx(source: str, output: str) -> None:
    edited = onnx.load(source)
    edited.graph.node[0].name = "edited"
    onnx.save(edited, output, save_as_external_data=True, location=_DATA)


def _negate_ours(source: str, output: str) -> None:
    with onnxfs.open(source) as model:
        names = [name for name, tensor in model.initializers.items() if tensor.size >= _LARGE]
        onnxfs.save(model, output, replace=dict.fromkeys(names, np.negative))


def _negate_ir(source: str, output: str) -> None:
    def negated(old: ir.TensorProtocol) -> ir.TensorProtocol:
        shape = ir.Shape(old.shape.numpy())
        return ir.LazyTensor(lambda: ir.Tensor(np.negative(old.numpy())), old.dtype, shape)

    edited = ir.load(source)
    for value in edited.graph.initializers.values():
        if value.const_value is not None and value.const_value.size >= _LARGE:
            value.const_value = negated(value.const_value)
    ir.save(edited, output, external_data=_DATA)


def _negate_onnx(source: str, output: str) -> None:
    edited = onnx.load(source)
    for tensor in edited.graph.initializer:
        if np.prod(tensor.dims) >= _LARGE:
            tensor.raw_data = np.negative(numpy_helper.to_array(tensor)).tobytes()
    onnx.save(edited, output, save_as_external_data=True, location=_DATA)


_JOBS: dict[str, dict[str, Callable[[str, str], object]]] = {
    "Graph to edit": {
        "blocking": lambda source, _: onnxfs.open(source).to_ir(),
        "onnx": lambda source, _: onnx.load(source, load_external_data=False),
        "onnx-ir": lambda source, _: ir.load(source),
    },
    "Edit and save": {"blocking": _edit_ours, "onnx": _edit_onnx, "onnx-ir": _edit_ir},
    "Change each weight": {"blocking": _negate_ours, "onnx": _negate_onnx, "onnx-ir": _negate_ir},
}


def table(samples: int) -> Iterator[str]:
    """Milliseconds, and megabytes of memory. onnx builds no graph, so nodes cost it little."""
    kokoro = {f"Kokoro, {kind}": RealModel("kokoro", kind).path for kind in ("single", "external")}
    cases = [(job, name, path, samples) for job in _JOBS for name, path in kokoro.items()]
    sizes = "10,000 nodes", "100,000 nodes"
    cases += [("Edit and save", name, _many_nodes(name), 1) for name in sizes]
    rows = (
        Row(job, name, {who: _median(job, who, path, count) for who in _JOBS[job]})
        for job, name, path, count in cases
    )
    yield from report.table(rows, ["onnx", "onnx-ir"], ["blocking"])
    yield ""
    yield from _url_table()


def _many_nodes(name: str) -> Path:
    path = inputs.FOLDER / "editing" / f"{name}.onnx"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        inputs._nodes(int(name.split(maxsplit=1)[0].replace(",", "")), path)
    return path


def _url_table() -> Iterator[str]:
    yield line(["Link", "Model", "One stream", "`save(url)`", "Ratio"])
    yield line(["---", "---", "--:", "--:", "--:"])
    model = RealModel("minilm", "single")
    with running_server() as control_url, TemporaryDirectory() as folder:
        site = Site.serve(control_url, model.directory, latency_ms=40, mbit=200)
        url = site.url(model.path.name)
        started = perf_counter()
        with Path(folder, "download").open("wb") as file:
            shutil.copyfileobj(urllib3.request("GET", url, preload_content=False), file, 1 << 20)
        downloaded = perf_counter()
        onnxfs.save(url, Path(folder, "model.onnx"))
        stream, ours = downloaded - started, perf_counter() - downloaded
        site.close()
    cells = f"{stream:.2f} s", f"{ours:.2f} s", f"{stream / ours:.2f}x"
    yield line(["40 ms, 200 Mbit/s", "MiniLM", *cells])


def _median(job: str, who: str, source: Path, samples: int) -> Result | None:
    command = [sys.executable, "-m", "bench.editing", job, who, str(source)]
    outputs = (subprocess.check_output(command).split() for _ in range(samples))
    return median_of([Result(float(seconds), int(peak)) for seconds, peak in outputs])


def _sample(job: str, who: str, source: str) -> None:
    with TemporaryDirectory() as folder:
        # Once on a small model, so that imports are not timed.
        _JOBS[job][who](str(_many_nodes("10 nodes")), f"{folder}/first.onnx")
        inputs.reclaim_memory(sum(file.stat().st_size for file in Path(source).parent.iterdir()))
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
        before, started = resident_bytes(), perf_counter()
        _JOBS[job][who](source, f"{folder}/model.onnx")
        seconds = perf_counter() - started
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    print(seconds, 1024 * int(peak) - before)


if __name__ == "__main__":
    if sys.argv[1:]:
        _sample(*sys.argv[1:])
    else:
        for row in table(3):
            print(row, flush=True)
