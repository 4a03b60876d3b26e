"""Works out which bytes of a tensor an index needs."""

from __future__ import annotations

import operator
from math import prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from onnxfs._base.memory import Array
from onnxfs._base.ranges import Span

_Picks: TypeAlias = "range | Array"
"""Distinct positions along one axis, in ascending order."""

_WORTH_SKIPPING = 1024
"""Rows shorter than this many bytes are read whole, since each range has a cost of its own."""

_WHOLE_BYTES = 4
"""Any four rows of a 2-, 4- or 6-bit type end on a byte."""


class Selection(NamedTuple):
    """Reading `spans()` end to end gives a block of `shape`, and `block[terms]` is the answer."""

    shape: tuple[int, ...]
    terms: tuple[Any, ...]
    bits: int
    axes: list[tuple[_Picks, int]]
    """What is kept of each axis, and its stride in bits, up to the last that is not kept whole."""

    @property
    def most_spans(self) -> int:
        """A bound on the length of `spans()`, which costs nothing to find."""
        if self.axes and _is_one_stretch(self.axes[-1][0]):
            return prod(self.shape[: len(self.axes) - 1])
        return prod(self.shape[: len(self.axes)])

    def spans(self) -> list[Span]:
        if not (size := prod(self.shape) * self.bits):
            return []
        if not self.axes:
            return [(0, (size + 7) // 8)]
        *outer, (last, last_stride) = self.axes
        origins = np.zeros((1, 1), np.int64)
        for picks, stride in outer:
            origins = (origins + np.asarray(picks, np.int64) * stride).reshape(-1, 1)
        starts, stops = ((origins + bounds * last_stride).ravel() for bounds in _stretches(last))
        return list(zip((starts // 8).tolist(), ((stops + 7) // 8).tolist(), strict=True))


def select(shape: tuple[int, ...], bits: int, index: Any) -> Selection:
    """Work out `array[index]`, with numpy's meaning, for elements that are `bits` wide."""
    terms = _terms(shape, index)
    strides = [prod(shape[axis + 1 :]) * bits for axis in range(len(shape))]
    kept: list[_Picks] = [range(size) for size in shape]
    for position, (axis, term) in enumerate(terms):
        if axis is None:
            continue
        if axis == 0 or _is_worth_entering(strides[axis - 1]):
            kept[axis] = _picks(term, shape[axis], strides[axis])
        terms[position] = axis, _rebase(term, kept[axis])
    block = tuple(map(_count, kept))
    depth = max((axis + 1 for axis, size in enumerate(block) if size < shape[axis]), default=0)
    axes = list(zip(kept, strides, strict=True))[:depth]
    return Selection(block, tuple(term for _, term in terms), bits, axes)


def _is_worth_entering(row_bits: int) -> bool:
    """Whether to read only a part of each row. Rows that begin within a byte are read whole."""
    return row_bits % 8 == 0 and row_bits >= 8 * _WORTH_SKIPPING


def _count(picks: _Picks) -> int:
    """`len`, which on wasm32 overflows for a long range."""
    if isinstance(picks, range):
        return (picks[-1] - picks[0]) // picks.step + 1 if picks else 0
    return len(picks)


def _terms(shape: tuple[int, ...], index: Any) -> list[tuple[int | None, Any]]:
    """Each term with the axis it takes, as an int, a range or an array of ints within bounds."""
    given = [_plain(term) for term in (index if isinstance(index, tuple) else (index,))]
    spare = len(shape) - sum(map(_axes_taken, given))
    if spare < 0 or sum(term is Ellipsis for term in given) > 1:
        raise IndexError(f"too many indices for a tensor of shape {shape}")
    terms: list[tuple[int | None, Any]] = []
    axis = 0
    for term in given:
        taken = _axes_taken(term)
        if not taken:
            terms.append((None, term))
        elif isinstance(term, slice):
            terms.append((axis, range(*term.indices(shape[axis]))))
        elif isinstance(term, np.ndarray) and term.dtype == bool:
            if term.shape != shape[axis : axis + taken]:
                raise IndexError(f"a mask of shape {term.shape} does not fit shape {shape}")
            terms += enumerate(term.nonzero(), axis)
        elif np.any((term < -shape[axis]) | (term >= shape[axis])):
            # numpy lets an array off when it is broadcast against one that picks nothing.
            if not (np.ndim(term) and any(map(_picks_nothing, given))):
                raise IndexError(f"index out of bounds for axis {axis} with size {shape[axis]}")
            terms.append((None, term))
        else:
            terms.append((axis, term + (term < 0) * np.int64(shape[axis])))
        axis += spare if term is Ellipsis else taken
    return terms


def _plain(term: Any) -> Any:
    if term is None or term is Ellipsis or isinstance(term, slice):
        return term
    if hasattr(term, "__index__") and not isinstance(term, (bool, np.bool_, np.ndarray)):
        return operator.index(term)
    array = np.asarray(term)
    if array.dtype == bool:
        return array
    if array.size and array.dtype.kind not in "iu":
        raise IndexError("only integers, slices, ..., None and integer or bool arrays are indices")
    return array.astype(np.int64)


def _picks_nothing(term: Any) -> bool:
    return isinstance(term, np.ndarray) and not (term.any() if term.dtype == bool else term.size)


def _axes_taken(term: Any) -> int:
    if isinstance(term, np.ndarray) and term.dtype == bool:
        return term.ndim
    return int(term is not None and term is not Ellipsis)


def distinct_positions(positions: Array) -> Array:
    """Each once, in order. None may be negative.

    np.unique would import numpy.ma, which takes Pyodide far longer than a read.
    """
    ordered = np.sort(positions, axis=None)
    return ordered[np.diff(ordered, prepend=-1) > 0]


def _picks(term: Any, size: int, stride: int) -> _Picks:
    picks: _Picks = (
        term[:: 1 if term.step > 0 else -1] if isinstance(term, range) else distinct_positions(term)
    )
    if not (count := _count(picks)):
        return picks
    first, last = int(picks[0]), int(picks[-1])
    if stride % 8:
        return range(first - first % _WHOLE_BYTES, min((last | _WHOLE_BYTES - 1) + 1, size))
    is_close = (last - first) * stride < 8 * _WORTH_SKIPPING * (count - 1)
    return range(first, last + 1) if is_close else picks


def _rebase(term: Any, kept: _Picks) -> Any:
    """The term that picks the same elements out of the kept ones."""
    if isinstance(term, range):
        if not term:
            return slice(0, 0)
        first, last = (int(_rebase(term[end], kept)) for end in (0, -1))
        step = (last - first) // max(_count(term) - 1, 1) or 1
        return slice(first, last + step if last + step >= 0 else None, step)
    if isinstance(kept, range):
        moved = (np.asarray(term, np.int64) - kept.start) // kept.step
    else:
        moved = np.searchsorted(kept, term)
    return moved.astype(np.intp) if np.ndim(term) else int(moved)


def _is_one_stretch(picks: _Picks) -> bool:
    return isinstance(picks, range) and picks.step == 1


def _stretches(picks: _Picks) -> tuple[Array, Array]:
    """Starts and stops of the runs of consecutive positions."""
    if _is_one_stretch(picks):
        return np.array([picks[0]], np.int64), np.array([picks[-1] + 1], np.int64)
    positions = np.asarray(picks, np.int64)
    breaks = np.flatnonzero(np.diff(positions) > 1)
    return positions[np.r_[0, breaks + 1]], positions[np.r_[breaks, -1]] + 1
