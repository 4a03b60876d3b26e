"""Results, as Markdown tables."""

from collections.abc import Iterable, Iterator
from statistics import median
from typing import NamedTuple

_OURS = ("blocking", "async")
_NOT_PEERS = (*_OURS, "CLI", "limit", "safetensors")
"""safetensors reads a file of its own, so it is a yardstick and not an alternative."""


class Result(NamedTuple):
    seconds: float
    peak: int | None
    """Growth of resident memory natively, and of the WebAssembly heap in Pyodide."""
    repeated: float | None = None
    """Seconds for a later call in the same process, where that was timed."""


class Row(NamedTuple):
    job: str
    name: str
    results: dict[str, Result | None]
    """By contender. None where it failed."""


def median_of(samples: list[Result | None]) -> Result | None:
    results = [sample for sample in samples if sample]
    if len(results) < len(samples):
        return None
    peaks = [result.peak for result in results if result.peak is not None]
    later = [result.repeated for result in results if result.repeated is not None]
    return Result(
        median(result.seconds for result in results),
        int(median(peaks)) if peaks else None,
        median(later) if later else None,
    )


def line(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cells) + " |"


def table(rows: Iterable[Row], peers: list[str], ours: Iterable[str]) -> Iterator[str]:
    """Lines as the rows come, since measuring takes a while."""
    columns = [*ours, *peers, "limit"]
    yield line(["Job", "Input", *columns, "Lead"])
    yield line(["---", "---", *["--:"] * (len(columns) + 1)])
    for job, name, results in rows:
        cells = (_cell(results[column]) if column in results else "" for column in columns)
        yield line([job, name, *cells, _lead(results)])


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.0f}" if seconds >= 0.01 else f"{seconds * 1e3:.2g}"


def _cell(result: Result | None) -> str:
    if result is None:
        return "fails"
    megabytes = round((result.peak or 0) / 1e6)
    times = " / ".join(map(milliseconds, _times(result)))
    return times + (f" ({megabytes:,})" if megabytes >= 5 else "")


def _times(result: Result) -> list[float]:
    return [result.seconds] if result.repeated is None else [result.seconds, result.repeated]


def _lead(results: dict[str, Result | None]) -> str:
    """The best peer's time over ours."""
    # Beside onnx, "by hand" is only a download, with no arrays.
    others = (*_NOT_PEERS, "by hand") if "onnx" in results else _NOT_PEERS
    peers = [_times(r) for name, r in results.items() if r and name not in others]
    ours = next((results[name] for name in results if name in _OURS), None)
    if not (peers and ours):
        return ""
    ratios = (min(theirs) / own for own, *theirs in zip(_times(ours), *peers, strict=True))
    return " / ".join(f"{ratio:,.0f}x" if ratio >= 10 else f"{ratio:.2g}x" for ratio in ratios)
