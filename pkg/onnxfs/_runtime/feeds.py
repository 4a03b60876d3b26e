"""Checks what a run is asked for, so that a mistake reads the same in both runtimes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from onnxfs._base import dtypes, platform
from onnxfs._base.dtypes import DataType
from onnxfs._base.memory import Array
from onnxfs._base.messages import quote
from onnxfs._runtime.engine import TENSOR_TYPES, Engine, NodeArg, Resident
from onnxfs.errors import EngineError, FeedError

_MOST_LISTED = 12
_MOST_SHOWN = 3


class Signature:
    """What one session takes and gives."""

    def __init__(self, engine: Engine, hidden: Collection[str]) -> None:
        inputs = [arg for arg in engine.inputs if arg.name not in hidden]
        self.inputs = {arg.name: arg for arg in (*inputs, *engine.overridable)}
        self._required = {arg.name: None for arg in inputs if not arg.type.startswith("optional")}
        self._outputs = {arg.name: arg for arg in engine.outputs}

    def outputs(self, names: Sequence[str] | None) -> list[str]:
        """The names of the outputs to compute. None and an empty list both mean all."""
        wanted = [names] if isinstance(names, str) else list(names or ())
        for name in wanted:
            if name not in self._outputs:
                raise _unknown("output", name, self._outputs)
        return wanted or list(self._outputs)

    def feeds(self, given: Mapping[str, Any], state: Mapping[str, Any]) -> dict[str, Any]:
        """The feeds, with each tensor a contiguous array of its input's type, and the state."""
        feeds = self._conformed(given)
        feeds.update(state)
        if not self._required.keys() <= feeds.keys():
            missing = [name for name in self._required if name not in feeds]
            raise FeedError(f"The feeds lack a value for input {_listed(missing)}.")
        return feeds

    def first_state(self, links: Mapping[str, str], initial: Mapping[str, Any]) -> dict[str, Any]:
        """A copy of `initial` as feeds, if it fits `links` and they fit the model."""
        fed: dict[str, str] = {}
        for output, name in links.items():
            if output not in self._outputs:
                raise _unknown("output", output, self._outputs)
            if name not in self.inputs:
                raise _unknown("input", name, self.inputs)
            if fed.setdefault(name, output) != output:
                raise FeedError(f"Outputs {_listed([fed[name], output])} both feed {quote(name)}.")
            gives, takes = self._outputs[output].type, self.inputs[name].type
            if takes not in (gives, f"optional({gives})"):
                raise FeedError(
                    f"Output {quote(output)} is a {gives}, and input {quote(name)} takes a {takes}."
                )
        if missing := [name for name in fed if name not in initial]:
            raise FeedError(f"The initial state lacks a value for input {_listed(missing)}.")
        if unlinked := [str(name) for name in initial if name not in fed]:
            raise FeedError(f"No output is linked to {_listed(unlinked)}. Feed it at each step.")
        feeds = self._conformed(initial).items()
        return {name: feed if _is_in_a_runtime(feed) else deepcopy(feed) for name, feed in feeds}

    def _conformed(self, given: Mapping[str, Any]) -> dict[str, Any]:
        if not hasattr(given, "items"):
            takes = _listed(list(self._required)) or "none"
            raise TypeError(f"Feeds are a dict of values by input name. The model takes {takes}.")
        for name in given:
            if name not in self.inputs:
                raise _unknown("input", name, self.inputs)
        return {name: _conformed(self.inputs[name], value) for name, value in given.items()}


def explained(
    error: EngineError, inputs: Mapping[str, NodeArg], feeds: Mapping[str, Any]
) -> EngineError:
    """`error`, led by the dimensions that the model names alike and the feeds give two sizes.

    Exporters reuse a name for sizes that may differ, so this is no ground to refuse a run.
    """
    uses: dict[str, dict[int, str]] = defaultdict(dict)
    for name, feed in feeds.items():
        shape = feed.describe()[1] if isinstance(feed, Resident) else getattr(feed, "shape", None)
        if name in inputs and isinstance(shape, tuple):
            for axis, (symbol, size) in enumerate(zip(inputs[name].shape, shape, strict=False)):
                if isinstance(symbol, str):
                    use = f"{size} in {quote(name)} (axis {axis} of {[*shape]})"
                    uses[symbol].setdefault(size, use)
    clashes = [
        f"{quote(symbol)} is {' but '.join(sizes.values())}"
        for symbol, sizes in uses.items()
        if len(sizes) > 1
    ]
    if not clashes:
        return error
    clash = "; ".join(clashes[:_MOST_SHOWN])
    return error.reworded(f"The inputs disagree: {clash}. Give them the same size there. {error}")


def _conformed(arg: NodeArg, value: Any) -> Any:
    type_ = TENSOR_TYPES.get(arg.type)
    # Sequences, maps and values that a runtime already holds are for the runtime to judge.
    if type_ is None or (type(value) is not np.ndarray and _is_in_a_runtime(value)):
        return value
    try:
        array = _strings(value) if type_ is dtypes.STRING else _numbers(value, type_)
    except (TypeError, ValueError, OverflowError) as error:
        raise FeedError(f"Input {quote(arg.name)} takes {type_.name}: {error}") from None
    if arg.shape and not _fits(array.shape, arg.shape):
        raise FeedError(f"Input {quote(arg.name)} takes shape {arg.shape}, not {[*array.shape]}.")
    return array


def _is_in_a_runtime(value: Any) -> bool:
    if platform.IN_EMSCRIPTEN:
        return isinstance(value, Resident)
    return type(value).__name__ == "OrtValue"


def _numbers(value: Any, type_: DataType) -> Array:
    """An array must have the type already. Python's own numbers only have to be of its kind."""
    dtype = dtypes.to_numpy(type_)
    array = np.asarray(value)
    if hasattr(value, "dtype"):
        if array.dtype != dtype and array.dtype.newbyteorder() != dtype:
            raise TypeError(f"this is {array.dtype}. Convert it with .astype({type_.name!r}).")
        return np.asarray(array, dtype, order="C")
    is_integer = "int" in type_.name
    kinds = "biu" if is_integer else "b" if type_.name == "bool" else "biuf"
    if array.size and array.dtype.kind not in kinds:
        raise TypeError(f"these values are {array.dtype}.")
    converted = np.asarray(value, dtype, order="C")
    # ml_dtypes wraps around, and so does numpy for a list of arrays.
    if is_integer and not (np.can_cast(array.dtype, dtype) or np.array_equal(converted, array)):
        raise OverflowError("not every value fits.")
    return converted


def _strings(value: Any) -> Array:
    array = np.asarray(value, object)
    items = [item.decode() if isinstance(item, bytes) else item for item in array.flat]
    for item in items:
        if not isinstance(item, str):
            raise TypeError(f"this holds {type(item).__name__}.")
    return np.array(items, object).reshape(array.shape)


def _fits(shape: tuple[int, ...], declared: list[int | str | None]) -> bool:
    if len(shape) != len(declared):
        return False
    for axis, wanted in enumerate(declared):
        if wanted != shape[axis] and isinstance(wanted, int) and wanted >= 0:
            return False
    return True


def _unknown(kind: str, name: object, names: Iterable[str]) -> FeedError:
    known = _listed(list(names)) or "none"
    return FeedError(f"The model has no {kind} {quote(str(name))}. It has {known}.")


def _listed(names: list[str]) -> str:
    return ", ".join(map(quote, names[:_MOST_LISTED])) + (", ..." if names[_MOST_LISTED:] else "")
