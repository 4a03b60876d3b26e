"""The native jobs whose time goes on each tensor, node, file or import, and not on bytes.

python -m bench.overheads [SAMPLES]
"""

import resource
import sys
from collections.abc import Iterator
from statistics import median
from tempfile import TemporaryDirectory

import onnxfs
from bench import inputs, native, report
from bench.report import line, median_of, milliseconds

_ROWS = {
    "every tensor": [
        *("minilm, single", "minilm-quantized, single", "kokoro-quantized, single"),
        *("600 mid-sized", "3,000 files of 1 kB"),
    ],
    "verify": ["minilm, external", "kokoro, external", "20,000 tensors", "100,000 nodes"],
}


def table(samples: int) -> Iterator[str]:
    """Milliseconds. Where there are two figures, the second is for a repeated call."""
    rows = (
        native.measure(job, name, samples, only=("blocking", "onnx", "ztensor", "limit"))
        for job, names in _ROWS.items()
        for name in names
    )
    yield from report.table(rows, ["onnx", "ztensor"], ["blocking"])
    yield ""
    yield line(["Job", "ms", "Against", "ms", "Times as long"])
    yield line(["---", "--:", "---", "--:", "--:"])
    listing = "-m", "onnxfs", "ls", str(inputs.path_of("1 kB"))
    times = (_process(arguments, 3 * samples) for arguments in (listing, ("-c", "import numpy")))
    yield _comparison("`onnxfs ls`, whole process", "`import numpy`", *times)
    names = "200,000 tensors", "20,000 tensors"
    times = (median(_saving(name) for _ in range(samples)) for name in names)
    yield _comparison(f"`save` of {names[0]}, user CPU", names[1], *times)


def _process(arguments: tuple[str, ...], samples: int) -> float:
    result = median_of([native.time_python(*arguments) for _ in range(samples)])
    assert result
    return result.seconds


def _saving(name: str) -> float:
    """In user CPU time, since how long a disk takes to flush is not ours to decide."""
    path = inputs.path_of(name)
    with TemporaryDirectory(dir=inputs.FOLDER) as folder:
        before = resource.getrusage(resource.RUSAGE_SELF).ru_utime
        onnxfs.save(path, f"{folder}/model.onnx")
        return resource.getrusage(resource.RUSAGE_SELF).ru_utime - before


def _comparison(job: str, against: str, ours: float, other: float) -> str:
    return line([job, milliseconds(ours), against, milliseconds(other), f"{ours / other:.3g}"])


if __name__ == "__main__":
    for row in table(int(sys.argv[1]) if sys.argv[1:] else 3):
        print(row, flush=True)
