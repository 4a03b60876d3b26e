"""Checks what a run is asked for, so that a mistake reads the same in both runtimes."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from onnxfs._base import dtypes
from onnxfs._base.dtypes import DataType
from onnxfs._base.memory import Array
from onnxfs._base.messages import quote
from onnxfs._runtime.engine import TENSOR_TYPES, Engine, NodeArg
from onnxfs.errors import FeedError

_MOST_LISTED = 12


class Signature:
    """What one session takes and gives."""

    def __init__(self, engine: Engine, hidden: Collection[str]) -> None:
        inputs = [arg for arg in engine.inputs if arg.name not in hidden]
        self.inputs = {arg.name: arg for arg in (*inputs, *engine.overridable)}
        self._required = [arg.name for arg in inputs if not arg.type.startswith("optional")]
        self._outputs = [arg.name for arg in engine.outputs]

    def outputs(self, names: Sequence[str] | None) -> list[str]:
        """The names of the outputs to compute. None and an empty list both mean all."""
        wanted = [names] if isinstance(names, str) else list(names or ())
        for name in wanted:
            if name not in self._outputs:
                raise _unknown("output", name, self._outputs)
        return wanted or self._outputs

    def feeds(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The feeds, with each tensor a contiguous array of its input's type."""
        for name in given:
            if name not in self.inputs:
                raise _unknown("input", name, self.inputs)
        if missing := [name for name in self._required if name not in given]:
            raise FeedError(f"The feeds lack a value for input {_listed(missing)}.")
        return {name: _conformed(self.inputs[name], value) for name, value in given.items()}


def _conformed(arg: NodeArg, value: Any) -> Any:
    type_ = TENSOR_TYPES.get(arg.type)
    # Sequences, maps and values already on a device are for the runtime to judge.
    if type_ is None or type(value).__name__ == "OrtValue":
        return value
    try:
        array = _strings(value) if type_ is dtypes.STRING else _numbers(value, type_)
    except (TypeError, ValueError, OverflowError) as error:
        raise FeedError(f"Input {quote(arg.name)} takes {type_.name}: {error}") from None
    if arg.shape and not _fits(array.shape, arg.shape):
        raise FeedError(f"Input {quote(arg.name)} takes shape {arg.shape}, not {[*array.shape]}.")
    return array


def _numbers(value: Any, type_: DataType) -> Array:
    """An array must have the type already. Python's own numbers only have to be of its kind."""
    dtype = dtypes.to_numpy(type_)
    array = np.asarray(value)
    if hasattr(value, "dtype"):
        if array.dtype != dtype and array.dtype.newbyteorder() != dtype:
            raise TypeError(f"this is {array.dtype}. Convert it with .astype({type_.name!r}).")
        return np.asarray(array, dtype, order="C")
    if array.size and array.dtype.kind not in {"b": "b", "i": "biu", "u": "biu"}.get(
        dtype.kind, "biuf"
    ):
        raise TypeError(f"these values are {array.dtype}.")
    return np.asarray(value, dtype, order="C")


def _strings(value: Any) -> Array:
    array = np.asarray(value, object)
    items = [item.decode() if isinstance(item, bytes) else item for item in array.flat]
    for item in items:
        if not isinstance(item, str):
            raise TypeError(f"this holds {type(item).__name__}.")
    return np.array(items, object).reshape(array.shape)


def _fits(shape: tuple[int, ...], declared: list[int | str | None]) -> bool:
    return len(shape) == len(declared) and all(
        size == wanted or not isinstance(wanted, int) or wanted < 0
        for size, wanted in zip(shape, declared, strict=True)
    )


def _unknown(kind: str, name: object, names: Iterable[str]) -> FeedError:
    known = _listed(list(names)) or "none"
    return FeedError(f"The model has no {kind} {quote(str(name))}. It has {known}.")


def _listed(names: list[str]) -> str:
    return ", ".join(map(quote, names[:_MOST_LISTED])) + (", ..." if names[_MOST_LISTED:] else "")
