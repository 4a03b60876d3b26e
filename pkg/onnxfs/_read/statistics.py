"""Statistics that see each value once, a block at a time, in float64."""

from __future__ import annotations

import sys
from math import floor, frexp, hypot, ldexp, prod, sqrt

import numpy as np

from onnxfs._base.memory import Array

_CELLS_PER_BIN = 512
_FINEST_EXPONENT = sys.float_info.min_exp
_EDGE_BITS = 50
"""A cell's number has at most this many bits, so that its edges are exact floats."""
_HEAT_MAP_SIDE = 128


class Moments:
    """Mean and standard deviation, merged block by block without cancellation or overflow."""

    def __init__(self) -> None:
        self.count = 0
        self.mean = self.std = 0.0

    def add(self, values: Array, magnitude: float) -> None:
        """`magnitude` is the largest absolute value."""
        unit = ldexp(1, max(frexp(magnitude)[1] - 1, _FINEST_EXPONENT))
        scaled = values * (1 / unit)
        center = float(scaled.mean())
        scaled -= center
        mean, std = center * unit, sqrt(np.square(scaled, out=scaled).mean()) * unit
        self.count += len(values)
        new = len(values) / self.count
        half_step = mean / 2 - self.mean / 2
        between = 2 * sqrt(new * (1 - new)) * half_step
        self.std = hypot(sqrt(1 - new) * self.std, sqrt(new) * std, between)
        self.mean = mean if new == 1 else self.mean + half_step * new + half_step * new


class Histogram:
    """Exact counts in one pass, although the range is known only at the end.

    Values are counted in fine cells, a power of two wide and aligned at zero. When the range
    outgrows them, neighbours merge without loss. In the end each bin is a whole number of cells.
    """

    def __init__(self, bins: int) -> None:
        self._bins = bins
        self._counts = np.zeros(bins * _CELLS_PER_BIN, np.int64)
        self._exponent = _FINEST_EXPONENT
        self._first = 0
        self._low = self._high = 0.0

    def add(self, values: Array, low: float, high: float) -> None:
        """`low` and `high` bound all values so far, these included."""
        if (low, high) != (self._low, self._high):
            self._cover(low, high)
        cells = self._cells(values)
        cells -= self._first
        found = np.bincount(cells.astype(np.intp))
        self._counts[: len(found)] += found

    def result(self) -> tuple[list[int], list[float]]:
        """Counts and edges, as `numpy.histogram` gives for those edges."""
        bins, steps = self._bins, np.arange(self._bins + 1, dtype=np.int64)
        with np.errstate(over="ignore"):
            if self._low == self._high:
                counts = np.where(steps[:-1] == bins // 2, self._counts.sum(), 0)
                edges = self._low + (steps - bins // 2) * (max(abs(self._low), 1) / bins)
            else:
                width = int(np.flatnonzero(self._counts)[-1]) // bins + 1
                counts = self._counts[: bins * width].reshape(bins, width).sum(axis=1)
                edges = (self._first + steps * width) * ldexp(1, self._exponent)
        return counts.tolist(), np.nan_to_num(edges).tolist()

    def _cells(self, values: Array) -> Array:
        cells: Array = values * ldexp(1, -self._exponent)
        np.floor(cells, out=cells)
        if self._exponent > 0:  # A tiny negative value may have underflowed to zero.
            cells[(cells == 0) & (values < 0)] = -1
        return cells

    def _cover(self, low: float, high: float) -> None:
        before = self._exponent
        if magnitude := max(-low, high):
            self._exponent = max(before, frexp(magnitude)[1] - _EDGE_BITS)
        while np.ptp(ends := self._cells(np.array([low, high]))) >= len(self._counts):
            self._exponent += 1
        first = floor(ends[0])
        used = np.flatnonzero(self._counts).astype(np.int64)
        moved = ((used + self._first) >> min(self._exponent - before, 63)) - first
        counts = np.zeros_like(self._counts)
        np.add.at(counts, moved, self._counts[used])
        self._counts, self._first, self._low, self._high = counts, first, low, high


class HeatMap:
    """Block means of a tensor whose first axis longer than one is the rows, if others follow."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        axes = [length for length in shape if length != 1]
        rows = axes.pop(0) if len(axes) > 1 else 1
        self._columns = prod(axes)
        self._starts = _block_starts(rows), _block_starts(self._columns)
        self._sums = np.zeros([len(starts) for starts in self._starts])
        self._counts = np.zeros_like(self._sums)
        self._position = 0
        # Sums are kept small enough not to overflow.
        self._scale = ldexp(1, -prod(shape).bit_length())

    def add(self, values: Array, finite: Array | None) -> None:
        """The next values in row-major order, and which of them count, if not all."""
        values = (values if finite is None else np.where(finite, values, 0)) * self._scale
        done = 0
        # At most three rectangles: the end of a row, whole rows, and the start of a row.
        while left := len(values) - done:
            row, column = divmod(self._position + done, self._columns)
            width = min(self._columns - column, left)
            height = left // width if width == self._columns else 1
            rows, row_cuts = _cuts(self._starts[0], row, height)
            columns, column_cuts = _cuts(self._starts[1], column, width)
            part = slice(done, done + height * width)
            cuts = row_cuts, column_cuts
            self._sums[rows, columns] += _block_sums(values[part].reshape(height, width), *cuts)
            self._counts[rows, columns] += (
                np.outer(np.diff(row_cuts, append=height), np.diff(column_cuts, append=width))
                if finite is None
                else _block_sums(finite[part].reshape(height, width), *cuts)
            )
            done = part.stop
        self._position += done

    def result(self) -> list[list[float]]:
        means = self._sums / np.maximum(self._counts, 1) / self._scale
        return means.tolist() if means.size else []


def _block_starts(length: int) -> Array:
    count = min(length, _HEAT_MAP_SIDE)
    return np.array([index * length // count for index in range(count)], np.int64)


def _cuts(starts: Array, start: int, length: int) -> tuple[slice, Array]:
    """The blocks that a range of an axis touches, and where in the range each begins."""
    first, last = np.searchsorted(starts, [start, start + length - 1], side="right") - 1
    return slice(first, last + 1), np.maximum(starts[first : last + 1] - start, 0).astype(np.intp)


def _block_sums(matrix: Array, row_cuts: Array, column_cuts: Array) -> Array:
    return np.add.reduceat(np.add.reduceat(matrix, column_cuts, axis=1, dtype=float), row_cuts)
