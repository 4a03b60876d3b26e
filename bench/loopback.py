"""Jobs in Chromium that the link does not slow, so that Python's own work shows. Beside onnx."""

import argparse
import re
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from statistics import median

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from bench import inputs
from bench.connections import Timer, chromium
from bench.hosted import ROOT
from bench.report import line
from bench.work import describe
from tests.support.server.process import running_server
from tests.support.site import Site

CONSTANTS, INT8 = "160 irregular Constants", "4 million int8 in int32_data"
REPEATED = [
    ("open and read", CONSTANTS),
    ("load_weights", CONSTANTS),
    ("load_weights", INT8),
    ("to_onnx", "minilm, single"),
    ("to_onnx from a file", "minilm, single"),
    ("load_weights from the cache", "minilm, single"),
]
FIRST = ("minilm, single", "kokoro-quantized, single")


def table(samples: int, only: str = "") -> Iterator[str]:
    """The cache is timed beside a bare read of Cache Storage, and not beside onnx."""
    yield line(["Job", "Model", "onnxfs", "Peer", "Speed-up"])
    yield line(["---", "---", "--:", "--:", "--:"])
    with running_server() as control_url:
        repository = Site.serve(control_url, ROOT)

        def case(name: str) -> dict[str, object]:
            path = _path_of(name)
            return asdict(describe(str(path), Site.serve(control_url, path.parent).url))

        with chromium(repository, "--onnx") as call:
            for job, name in REPEATED:
                if re.search(only, f"{job}, {name}"):
                    found = call(f"{_IN_PAGE}:repeated", job=job, case=case(name), samples=samples)
                    yield _row(job, name, found["ours"], found["peer"])
            for name in FIRST:
                if re.search(only, f"first load_weights, {name}"):
                    yield _row("first load_weights", name, *_first(call, case(name), samples))


_IN_PAGE = "bench.loopback_in_page"


def _first(call: Timer, case: dict[str, object], samples: int) -> list[float]:
    """Each sample has a page of its own, in which the package is imported and nothing more."""
    runs = [
        [call(f"{_IN_PAGE}:first", contender=name, case=case)[name] for name in ("ours", "peer")]
        for _ in range(samples)
    ]
    return [median(times) for times in zip(*runs, strict=True)]


def _row(job: str, name: str, ours: float, peer: float) -> str:
    return line([job, name, f"{ours * 1e3:.0f} ms", f"{peer * 1e3:.0f} ms", f"{peer / ours:.2f}x"])


def _constants(random: np.random.Generator) -> onnx.GraphProto:
    shares = 150 ** random.random(160)
    counts = (shares / shares.sum() * 103e6 / 4).astype(int)
    tensors = (numpy_helper.from_array(random.random(count, np.float32)) for count in counts)
    nodes = [helper.make_node("Constant", [], [f"c{i}"], value=t) for i, t in enumerate(tensors)]
    return helper.make_graph(nodes, "bench", [], [])


def _int8(random: np.random.Generator) -> onnx.GraphProto:
    values = random.integers(-128, 128, 4_000_000).astype(np.int8)
    tensor = helper.make_tensor("w", TensorProto.INT8, [4000, 1000], values)
    return helper.make_graph([], "bench", [], [], [tensor])


_GENERATED: dict[str, Callable[[np.random.Generator], onnx.GraphProto]] = {
    CONSTANTS: _constants,
    INT8: _int8,
}


def _path_of(name: str) -> Path:
    if name not in _GENERATED:
        return inputs.path_of(name)
    path = inputs.FOLDER / name.replace(" ", "-") / "model.onnx"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        onnx.save(helper.make_model(_GENERATED[name](np.random.default_rng(0))), path)
    return path


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m bench.loopback", description=__doc__)
    parser.add_argument("--samples", type=int, default=3)
    parser.add_argument("--only", default="", help="a pattern for 'job, model'")
    for text in table(**vars(parser.parse_args())):
        print(text, flush=True)
