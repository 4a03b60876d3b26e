"""What a tensor's values look like, from one pass over them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from onnxfs._base import dtypes
from onnxfs._base.memory import Array
from onnxfs._base.waiting import sleep
from onnxfs._format.records import Record
from onnxfs._format.widening import as_bits, widen
from onnxfs._read.blocks import Blocks
from onnxfs._read.files import Files
from onnxfs._read.statistics import HeatMap, Histogram, Moments
from onnxfs.errors import UnsupportedError

_MOST_BINS = 4096
_STEP = 1 << 18
"""Elements at a time, so that their float64 temporaries stay small."""


class Summary(NamedTuple):
    """Statistics of a tensor, as plain Python values. Complex numbers count by magnitude."""

    size: int
    minimum: float | None
    """Of the finite values, as are `maximum`, `mean` and `std`. None if there are none."""
    maximum: float | None
    mean: float | None
    std: float | None
    zeros: int
    nans: int
    infinities: int
    histogram: list[int]
    """Exactly how many finite values lie in each bin. Empty if there are none."""
    edges: list[float]
    """Of equal bins that reach from the minimum, or just under, to just over the maximum."""
    heat_map: list[list[float]]
    """Means of the finite values in at most 128 by 128 blocks, and 0 for a block with none.

    Axes of length one aside, the first axis is the rows and the rest are the columns. A vector
    is one row.
    """

    @staticmethod
    def of(array: Array, *, bins: int = 64) -> Summary:
        """The same for an array of numbers that is already in memory, such as a run's output."""
        tally = _Tally(array.shape, bins)
        for start in range(0, array.size, _STEP):
            tally.add(array.flat[start : start + _STEP])
        return tally.result()

    def __repr__(self) -> str:
        numbers = zip(self._fields, self, strict=True)
        shown = (f"{name}={value}" for name, value in numbers if not isinstance(value, list))
        return f"<onnxfs.Summary {' '.join(shown)}>"

    def _repr_html_(self) -> str:
        from onnxfs._display.notebook import summary_html

        return summary_html(self)


async def summarize(files: Files, record: Record, bins: int) -> Summary:
    files.group([record])
    if record.type is dtypes.STRING:
        raise record.blame(UnsupportedError("strings have no statistics. Read them with numpy()."))
    bits = as_bits(record)
    dtypes.to_numpy(bits.type)  # Find out before reading if an array cannot be made.
    tally = _Tally(record.shape, bins)
    with files.model.meter.task(record.stored_size, is_total_fixed=True):
        for read in Blocks(files, bits.flattened(), (), None):
            block = await read
            for start in range(0, len(block), _STEP):
                tally.add(widen(block[start : start + _STEP], record.type))
                await sleep(0)  # Lets a cancellation in.
    return tally.result()


class _Tally:
    def __init__(self, shape: tuple[int, ...], bins: int) -> None:
        if not 1 <= bins <= _MOST_BINS:
            raise ValueError(f"bins must be from 1 to {_MOST_BINS}, not {bins}.")
        self._size = self._zeros = self._nans = 0
        self._low, self._high = np.inf, -np.inf
        self._moments = Moments()
        self._histogram = Histogram(bins)
        self._heat_map = HeatMap(shape)

    @np.errstate(all="ignore")
    def add(self, block: Array) -> None:
        values = np.abs(block.astype(complex)) if block.dtype.kind == "c" else block.astype(float)
        self._size += len(values)
        self._zeros += int(np.count_nonzero(values == 0))
        finite = np.isfinite(values)
        if finite.all():
            self._heat_map.add(values, None)
        else:
            self._heat_map.add(values, finite)
            self._nans += int(np.count_nonzero(np.isnan(values)))
            values = values[finite]
        if len(values):
            # A float would round the ends of a 64-bit integer tensor.
            exact = block if block.dtype.kind in "iu" else values
            low, high = exact.min().item(), exact.max().item()
            self._low, self._high = min(self._low, low), max(self._high, high)
            self._moments.add(values, max(-low, high))
            self._histogram.add(values, float(self._low), float(self._high))

    def result(self) -> Summary:
        moments, finite = self._moments, self._moments.count
        histogram, edges = self._histogram.result() if finite else ([], [])
        return Summary(
            size=self._size,
            minimum=self._low if finite else None,
            maximum=self._high if finite else None,
            mean=moments.mean if finite else None,
            std=moments.std if finite else None,
            zeros=self._zeros,
            nans=self._nans,
            infinities=self._size - finite - self._nans,
            histogram=histogram,
            edges=edges,
            heat_map=self._heat_map.result(),
        )
