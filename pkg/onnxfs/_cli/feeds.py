"""The inputs of `run`: from the user's files, and generated where those give none."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from zipfile import BadZipFile

import numpy as np

from onnxfs import Model, ValueInfo
from onnxfs._base import dtypes
from onnxfs._base.messages import no_such, quote
from onnxfs._cli.models import local_path
from onnxfs._cli.terminal import UsageError, complain
from onnxfs._display.wording import shape_text


def feeds_for(
    model: Model, part: Model, arguments: list[str], stated: Mapping[str, int]
) -> dict[str, Any]:
    """What `part` needs. The files and the `stated` dimensions may be for all of `model`."""
    given = _load(model, arguments)
    lengths = _lengths(model, given, stated)
    needed = {value.name for value in part.inputs}.union(part.initializers)
    feeds: dict[str, Any] = {name: array for name, array in given.items() if name in needed}
    for value in part.inputs:
        if value.name not in feeds and not value.type.startswith("optional"):
            feeds[value.name] = array = _generate(value, lengths)
            complain(f"note: generated {value.name!r}, {value.dtype}{shape_text(array.shape)}.")
        elif value.name in feeds and dtypes.BY_NAME.get(str(value.dtype)) in dtypes.ML_TYPES:
            # A .npy file cannot hold this type, and a session converts lists.
            feeds[value.name] = given[value.name].tolist()
    return feeds


def _load(model: Model, arguments: list[str]) -> dict[str, np.ndarray]:
    """From arguments such as `inputs.npz`, `mask=mask.npy`, or for a sole input `x.npy`."""
    names = [value.name for value in model.inputs]
    feeds: dict[str, np.ndarray] = {}
    for argument in arguments:
        name, path = _split(argument, names)
        loaded = _read(path)
        if isinstance(loaded, dict):
            if name:
                raise UsageError(f"{path!r} names its own arrays. Give it without {name}=.")
            feeds |= loaded
        elif name or len(names) == 1:
            feeds[name or names[0]] = loaded
        else:
            listed = ", ".join(map(quote, names)) or "none"
            raise UsageError(
                f"Say which input {path!r} is, as in INPUT={path}. There are {listed}."
            )
    for name in feeds:
        if name not in names and name not in model.initializers:
            raise no_such("input", name, names)
    return feeds


def _lengths(
    model: Model, feeds: Mapping[str, np.ndarray], stated: Mapping[str, int]
) -> dict[str, int]:
    """The lengths of named dimensions: as stated, or as in the arrays that were given."""
    symbols = [axis for v in model.inputs for axis in v.shape or () if isinstance(axis, str)]
    for name in stated:
        if name not in symbols:
            raise no_such("input dimension", name, symbols)
    return {
        axis: length
        for value in model.inputs
        if value.name in feeds
        for axis, length in zip(value.shape or (), feeds[value.name].shape, strict=False)
        if isinstance(axis, str)
    } | dict(stated)


def _generate(value: ValueInfo, known: Mapping[str, int]) -> np.ndarray:
    """Seeded normal floats. Anything else is ones, which make a valid index, length or mask."""
    type_ = dtypes.BY_NAME.get(value.dtype or "undefined", dtypes.UNDEFINED)
    if type_ is dtypes.UNDEFINED or value.shape is None:
        raise UsageError(
            f"Input {quote(value.name)} is {value.type} of no declared shape, so it cannot be "
            "generated. Give it in a .npy or .npz file."
        )
    shape = [
        axis if isinstance(axis, int) and axis >= 0 else known.get(str(axis), 1)
        for axis in value.shape
    ]
    dtype = dtypes.to_numpy(type_)
    try:
        if "float" not in type_.name:
            return np.full(shape, "1" if type_ is dtypes.STRING else 1, dtype)
        random = np.random.default_rng(list(value.name.encode()))
        return random.standard_normal(shape, np.float32).astype(dtype, copy=False)
    except (MemoryError, ValueError):
        raise UsageError(f"Input {quote(value.name)} is too large at shape {shape}.") from None


def _split(argument: str, names: list[str]) -> tuple[str, str]:
    """An input's name, if any, and a path. Either may hold `=`."""
    if named := [name for name in names if argument.startswith(f"{name}=")]:
        name = max(named, key=len)
    elif os.path.exists(argument) or "=" not in argument:
        return "", local_path(argument)
    else:
        name = argument.partition("=")[0]
    return name, local_path(argument[len(name) + 1 :])


def _read(path: str) -> np.ndarray | dict[str, np.ndarray]:
    with suppress(ValueError, EOFError, BadZipFile), open(path, "rb") as file:
        if isinstance(loaded := np.load(file), np.ndarray):
            return loaded
        # Any other zip file loads too, with bytes for its members.
        arrays = dict(loaded)
        if all(isinstance(array, np.ndarray) for array in arrays.values()):
            return arrays
    raise UsageError(
        f"{path!r} is not a whole .npy or .npz file of plain arrays. Write it with np.save."
    )
