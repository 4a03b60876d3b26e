"""A run's inputs, from what the page's form says about each."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

import onnxfs
from explorer import literals
from explorer.problems import InputError

_FREE_DIMENSION = 16
_MOST_ELEMENTS = 1 << 26


def suggest(inputs: list[onnxfs.ValueInfo]) -> dict[str, dict[str, Any]]:
    """A batch of one. Ones are valid as token ids, masks and scales, where noise often is not."""
    shared: dict[str, int] = {}
    suggestions = {}
    for value in inputs:
        sizes = [
            size if isinstance(size, int) and size >= 0 else _FREE_DIMENSION if axis else 1
            for axis, size in enumerate((1,) if value.shape is None else value.shape)
        ]
        sizes = _in_step(value, sizes, shared)
        is_signal = "float" in (value.dtype or "") and math.prod(sizes) > 1
        suggestions[value.name] = {
            "shape": ", ".join(map(str, sizes)),
            "fill": "random" if is_signal else "ones",
            "names": [size if isinstance(size, str) else "" for size in value.shape or ()],
        }
    return suggestions


def build(
    inputs: list[onnxfs.ValueInfo], entries: dict[str, dict[str, str]]
) -> dict[str, NDArray[Any]]:
    """Typed values come first, since they may set a dimension that generated ones share."""
    shared: dict[str, int] = {}
    arrays = {}
    for value in sorted(inputs, key=lambda value: entries[value.name]["fill"] != "typed"):
        entry, dtype = entries[value.name], _dtype(value)
        try:
            sizes = _parse_shape(entry["shape"])
            if entry["fill"] == "typed":
                arrays[value.name] = _shaped(_typed(entry["typed"], dtype), value, sizes)
                _in_step(value, arrays[value.name].shape, shared)
            else:
                sizes = _in_step(value, sizes, shared.copy())
                arrays[value.name] = _generated(entry["fill"], sizes, dtype)
        except (ValueError, TypeError, OverflowError) as error:
            raise InputError(f"Input {value.name!r}: {error}") from None
    return arrays


def _in_step(value: onnxfs.ValueInfo, sizes: Sequence[int], shared: dict[str, int]) -> list[int]:
    """Each named dimension gets the size that it has in `shared`, or is added there."""
    if value.shape is None or len(value.shape) != len(sizes):
        return list(sizes)
    pairs = zip(value.shape, sizes, strict=True)
    return [
        shared.setdefault(name, size) if isinstance(name, str) else size for name, size in pairs
    ]


def _dtype(value: onnxfs.ValueInfo) -> np.dtype[Any]:
    if value.dtype == "string":
        return np.dtype(object)
    if value.dtype not in np.sctypeDict:
        raise InputError(
            f"This page cannot make a {value.type} for {value.name!r}. "
            "Run the model with onnxfs on your own computer."
        )
    return np.dtype(value.dtype)


def _parse_shape(text: str) -> list[int]:
    words = re.findall(r"[^\s,x\N{MULTIPLICATION SIGN}\[\]()]+", text)
    if not all(word.isdecimal() for word in words):
        raise ValueError("write the shape as whole numbers, such as 1, 3, 224, 224.")
    sizes = [int(word) for word in words]
    if math.prod(sizes) > _MOST_ELEMENTS:
        raise ValueError(f"choose a shape of at most {_MOST_ELEMENTS:,} elements.")
    return sizes


def _generated(fill: str, sizes: list[int], dtype: np.dtype[Any]) -> NDArray[Any]:
    if fill == "random":
        random = np.random.default_rng(0)
        array = random.random(sizes) if dtype.kind == "f" else random.integers(2, size=sizes)
    else:
        array = np.full(sizes, int(fill == "ones"))
    return np.asarray(array, str if dtype.kind == "O" else None).astype(dtype)


def _typed(text: str, dtype: np.dtype[Any]) -> NDArray[Any]:
    items = literals.parse(text)
    given = np.array(items[0] if len(items) == 1 else items, object)
    if any(isinstance(item, list) for item in given.flat):
        raise ValueError("give every row the same number of values.")
    array = given.astype(str).astype(dtype) if dtype.kind == "O" else given.astype(dtype)
    if dtype.kind in "iub" and not np.array_equal(array, given):
        raise ValueError(f"not every value fits {dtype}.")
    return array


def _shaped(array: NDArray[Any], value: onnxfs.ValueInfo, sizes: list[int]) -> NDArray[Any]:
    """Nested brackets give their own shape, and one bare value fills the form's.

    A flat list takes the form's shape, whose last free dimension gives way to the list's length.
    """
    if array.ndim > 1 or (array.ndim and value.shape is None and array.size != math.prod(sizes)):
        return array
    if array.ndim == 0 or array.size == math.prod(sizes):
        return np.resize(array, sizes) if array.size else array.reshape(sizes)
    declared = enumerate((value.shape or ())[: len(sizes)])
    if free := [axis for axis, size in declared if not isinstance(size, int) or size < 0]:
        with suppress(ValueError):
            return array.reshape([-1 if axis == free[-1] else n for axis, n in enumerate(sizes)])
    raise ValueError(
        f"the shape holds {math.prod(sizes):,} values, but there are {array.size:,}. "
        "Change the shape, or give the values their own with brackets."
    )
