"""The inputs of `run`: from the user's files, and generated where those give none."""

from __future__ import annotations

import os
from collections.abc import Mapping
from zipfile import BadZipFile

import numpy as np

from onnxfs import Model, ValueInfo
from onnxfs._base import dtypes
from onnxfs._base.messages import no_such, quote
from onnxfs._cli.terminal import UsageError


def load(model: Model, arguments: list[str]) -> dict[str, np.ndarray]:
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
            raise UsageError(*no_such("input", name, names).args)
    return feeds


def lengths(
    model: Model, feeds: Mapping[str, np.ndarray], stated: Mapping[str, int]
) -> dict[str, int]:
    """The lengths of named dimensions: as stated, or as in the arrays that were given."""
    symbols = [axis for v in model.inputs for axis in v.shape or () if isinstance(axis, str)]
    for name in stated:
        if name not in symbols:
            raise UsageError(*no_such("input dimension", name, symbols).args)
    return {
        axis: length
        for value in model.inputs
        if value.name in feeds
        for axis, length in zip(value.shape or (), feeds[value.name].shape, strict=False)
        if isinstance(axis, str)
    } | dict(stated)


def generate(value: ValueInfo, known: Mapping[str, int]) -> np.ndarray:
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
    if "float" not in type_.name:
        return np.full(shape, "1" if type_ is dtypes.STRING else 1, dtype)
    random = np.random.default_rng(list(value.name.encode()))
    return random.standard_normal(shape, np.float32).astype(dtype, copy=False)


def _split(argument: str, names: list[str]) -> tuple[str, str]:
    """An input's name, if any, and a path. Either may hold `=`."""
    if named := [name for name in names if argument.startswith(f"{name}=")]:
        name = max(named, key=len)
    elif os.path.exists(argument) or "=" not in argument:
        return "", argument
    else:
        name = argument.partition("=")[0]
    return name, os.path.expanduser(argument[len(name) + 1 :])


def _read(path: str) -> np.ndarray | dict[str, np.ndarray]:
    try:
        with open(path, "rb") as file:
            loaded = np.load(file)
            return loaded if isinstance(loaded, np.ndarray) else dict(loaded)
    except (ValueError, EOFError, BadZipFile):
        raise UsageError(
            f"{path!r} is not a whole .npy or .npz file of plain arrays. Write it with np.save."
        ) from None
