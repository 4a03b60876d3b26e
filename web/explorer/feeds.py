"""A run's inputs, from what the page's form says about each."""

import ast
import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

import onnxfs
from explorer.problems import InputError

_FREE_DIMENSION = 16
_MOST_ELEMENTS = 1 << 26


def suggest(value: onnxfs.ValueInfo) -> dict[str, str]:
    """A batch of one. Ones are valid as token ids, masks and scales, where noise often is not."""
    sizes = [
        size if isinstance(size, int) and size >= 0 else _FREE_DIMENSION if axis else 1
        for axis, size in enumerate((1,) if value.shape is None else value.shape)
    ]
    is_signal = "float" in (value.dtype or "") and math.prod(sizes) > 1
    return {"shape": ", ".join(map(str, sizes)), "fill": "random" if is_signal else "ones"}


def build(value: onnxfs.ValueInfo, shape: str, fill: str, typed: str) -> NDArray[Any]:
    dtype = _dtype(value)
    try:
        sizes = _parse_shape(shape)
        return _typed(typed, sizes, dtype) if fill == "typed" else _generated(fill, sizes, dtype)
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f"Input {value.name!r}: {error}") from None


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


def _typed(text: str, sizes: list[int], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Brackets give their own shape. A bare list takes the form's, and one value fills it."""
    text = text.strip()
    is_nested = text.startswith("[")
    listed = text if dtype.kind == "O" else re.sub(r"[\s,]+", ",", text.strip(","))
    try:
        given = np.array(ast.literal_eval(text if is_nested else f"[{listed}]"))
    except (ValueError, SyntaxError):
        example = '"a", "b"' if dtype.kind == "O" else "1, 2, 3 or [[1, 2], [3, 4]]"
        raise ValueError(f"write the values like {example}.") from None
    array = given.astype(str).astype(dtype) if dtype.kind == "O" else given.astype(dtype)
    if dtype.kind in "iub" and not np.array_equal(array, given):
        raise ValueError(f"not every value fits {dtype}.")
    if is_nested:
        return array
    if array.size not in (1, math.prod(sizes)):
        raise ValueError(
            f"the shape holds {math.prod(sizes):,} values, but there are {array.size:,}. "
            "Change the shape, or give the values their own with brackets."
        )
    return np.resize(array, sizes)
