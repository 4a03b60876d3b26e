"""How far apart two arrays are, from their blocks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

_STEP = 1 << 16
"""Elements compared at once, so that the temporaries stay in the processor's cache."""


class Distance(NamedTuple):
    """Over the elements that differ by more than the tolerance."""

    differing: int = 0
    largest: float = 0
    """NaN if one of a pair is NaN, or if they are strings."""


def distance(
    old: Iterable[np.ndarray], new: Iterable[np.ndarray], atol: float, rtol: float
) -> Distance:
    """The arrays have one shape, and any types. NaN equals NaN."""
    differing, largest = Distance()
    with np.errstate(all="ignore"):
        for one, other in _pairs(old, new):
            if _same_bytes(one, other):
                continue
            gaps = _gaps(one, other, atol, rtol)
            differing += gaps.size
            if gaps.size and not (gap := gaps.max().item()) <= largest and not np.isnan(largest):
                largest = gap
    return Distance(differing, largest)


def _same_bytes(one: np.ndarray, other: np.ndarray) -> bool:
    is_comparable = one.dtype == other.dtype and not one.dtype.hasobject
    return is_comparable and one.tobytes() == other.tobytes()


def _gaps(one: np.ndarray, other: np.ndarray, atol: float, rtol: float) -> np.ndarray:
    """The absolute difference of each pair that is not close."""
    if one.dtype.hasobject or other.dtype.hasobject:
        return np.full(np.count_nonzero(one.astype(object) != other.astype(object)), np.nan)
    if {one.dtype.kind, other.dtype.kind} in ({"i"}, {"u"}):
        # Floats would take large integers for equal. The subtraction wraps round to the truth.
        gaps = np.maximum(one, other).astype(np.uint64) - np.minimum(one, other).astype(np.uint64)
        return gaps[gaps > atol + rtol * np.abs(one.astype(np.float64))]  # type: ignore[no-any-return]
    wide = np.complex128 if "c" in (one.dtype.kind, other.dtype.kind) else np.float64
    one, other = one.astype(wide), other.astype(wide)
    apart = ~np.isclose(other, one, rtol, atol, equal_nan=True)
    return np.abs(one[apart] - other[apart])  # type: ignore[no-any-return]


def _pairs(
    old: Iterable[np.ndarray], new: Iterable[np.ndarray]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Flat runs of equal length. Types of different widths come in blocks of different lengths."""
    others = iter(new)
    other = np.empty(0)
    for block in old:
        one = block.ravel()
        while one.size:
            if not other.size:
                other = next(others).ravel()
            length = min(one.size, other.size, _STEP)
            yield one[:length], other[:length]
            one, other = one[length:], other[length:]
