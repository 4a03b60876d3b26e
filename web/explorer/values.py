"""Tensor values, made fit to show."""

import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

import onnxfs
from explorer.describe import shape_text
from explorer.problems import InputError

BINS = 64
_CORNER = 4
_RANKED = 5
_WIDTH = 64
_FEW = 64
_MOST_PRINTED = 10_000
_AXIS = re.compile(r"(?P<position>-?\d+)|(?P<slice>(-?\d+)?:(-?\d+)?(:(-?0*[1-9]\d*)?)?)|\.\.\.")


def corner(shape: tuple[int, ...]) -> str:
    """An index for the first few values, which are cheap to fetch."""
    if len(shape) == 1:
        return f":{_CORNER**2}"
    return ", ".join(
        ["0" if size else ":" for size in shape[:-2]] + [f":{_CORNER}"] * len(shape[-2:])
    )


def all_or_corner(shape: tuple[int, ...]) -> str:
    return "..." if math.prod(shape) <= _FEW else corner(shape)


def parse_index(text: str) -> tuple[Any, ...]:
    """What would stand between a numpy array's brackets: positions, slices and `...`."""
    axes = re.sub(r"\s", "", text).removeprefix("[").removesuffix("]").split(",")
    return tuple(_parse_axis(axis) for axis in axes if axis)


def text(array: NDArray[Any]) -> str:
    """Each number has the digits that tell it from every other of its type."""
    return np.array2string(np.asarray(array), _WIDTH, floatmode="unique", threshold=_MOST_PRINTED)


def summary(summary: onnxfs.Summary) -> dict[str, Any]:
    numbers = {name: value for name, value in summary._asdict().items() if name != "heat_map"}
    return numbers | {"heatMap": _heat_map(np.array(summary.heat_map))}


def output(name: str, array: NDArray[Any]) -> dict[str, Any]:
    """One result of a run. A single row of numbers also gets its largest few, as for classes."""
    ranked = []
    if array.dtype.kind == "f" and array.squeeze().ndim == 1:
        row = array.ravel().astype(np.float64)
        ranked = [(int(at), float(row[at])) for at in np.argsort(-row, kind="stable")[:_RANKED]]
    return {
        "name": name,
        "dtype": "string" if array.dtype.kind in "OU" else array.dtype.name,
        "shape": shape_text(array.shape),
        "dims": array.shape,
        "size": array.size,
        "ranked": ranked,
    }


def _parse_axis(axis: str) -> Any:
    match = _AXIS.fullmatch(axis)
    if not match:
        raise InputError("Write an index as in numpy, such as 0, :8 or 100:110, ::2.")
    if match["position"]:
        return int(axis)
    return slice(*(int(n) if n else None for n in axis.split(":"))) if match["slice"] else ...


def _heat_map(means: NDArray[np.float64]) -> dict[str, Any] | None:
    if not means.size or means.min() == means.max():
        return None
    # Scales and unsigned weights lie to one side of zero, and would come out all one colour.
    centre = 0.0 if means.min() < 0 < means.max() else float(np.median(means))
    distances = abs(means - centre)
    # A few outliers would leave every other cell pale.
    reach = float(np.quantile(distances, 0.99) or distances.max())
    return {"shape": means.shape, "centre": centre, "reach": reach, "means": means.ravel().tolist()}
