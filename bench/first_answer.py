"""From a URL to the first output in Chromium, beside hand-written JavaScript."""

import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np
import onnx

from bench import inputs
from bench.hosted import ROOT, Host
from bench.report import line
from tests.support.server.process import running_server
from tests.support.site import Site

LINK = {"latency_ms": 40, "mbit": 100}
_WORDS = 250_037
_LONG_SECONDS = 20
"""A download that takes this long is timed once: the link sets its time."""


def table(samples: int) -> Iterator[str]:
    yield line(["Model", "By hand", "`load_session`", "With `lazy=True`", "Fetched"])
    yield line(["---", *["--:"] * 4])
    models = {
        "MiniLM": inputs.path_of("minilm, single"),
        "MiniLM, external data": inputs.path_of("minilm, external"),
        "MiniLM, quantized": inputs.path_of("minilm-quantized, single"),
        f"MiniLM with {_WORDS:,} words": _with_many_words(),
    }
    with running_server() as control_url:
        chromium = Host("chromium", Site.serve(control_url, ROOT))
        for name, path in models.items():
            yield line(
                [
                    name,
                    *_cells(chromium, Site.serve(control_url, path.parent, **LINK), path, samples),
                ]
            )


def _cells(chromium: Host, site: Site, path: Path, samples: int) -> list[str]:
    files = [path, *path.parent.glob("*.data")]
    size = sum(file.stat().st_size for file in files)
    is_long = size * 8 / (LINK["mbit"] * 1e6) > _LONG_SECONDS
    seconds: dict[str, list[float]] = {"by hand": [], "eager": [], "lazy": []}
    for sample in range(samples):
        for contender, found in seconds.items():
            if not (sample and is_long and contender != "lazy"):
                site.reset()
                urls = [site.url(file.name) for file in files]
                found.append(chromium.call("first_answer", contender=contender, urls=urls))
    fetched = sum(request.sent for request in site.requests)
    by_hand, *ours = map(median, seconds.values())
    speeds = (f"{time:.2f} s, {by_hand / time:.2f}x" for time in ours)
    return [f"{by_hand:.2f} s", *speeds, f"{fetched / 1e6:.0f} of {size / 1e6:.0f} MB"]


def _with_many_words() -> Path:
    """MiniLM with a table as large as that of its multilingual sibling."""
    path = inputs.FOLDER / "many-words" / "model.onnx"
    if not path.exists():
        model = onnx.load(inputs.path_of("minilm, single"))
        words = max(model.graph.initializer, key=lambda tensor: len(tensor.raw_data))
        values = np.resize(onnx.numpy_helper.to_array(words), (_WORDS, words.dims[1]))
        words.CopyFrom(onnx.numpy_helper.from_array(values, words.name))
        del model.graph.value_info[:]
        path.parent.mkdir(parents=True, exist_ok=True)
        onnx.save(model, path)
    return path


if __name__ == "__main__":
    for row in table(int(sys.argv[1]) if sys.argv[1:] else 3):
        print(row, flush=True)
