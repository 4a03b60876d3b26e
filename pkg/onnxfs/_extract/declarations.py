"""The types of the values that become a part's inputs and outputs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from onnxfs._base import dtypes
from onnxfs._base.messages import quote
from onnxfs._format.graph import Graph
from onnxfs._format.schema import GraphTag, NodeTag
from onnxfs._format.signature import encode_tensor_type, name_of, value_info
from onnxfs._format.wire import VALUE, encode_field, tag_of, text
from onnxfs.errors import FeedError

Inputs: TypeAlias = Iterable[str] | Mapping[str, Any]

_NAME = tag_of(1)
_UNTYPED = ("undefined", "tensor(undefined)")


def stated_types(inputs: Inputs) -> dict[str, bytes | None]:
    """For each of the caller's inputs, the `type` field of its `ValueInfoProto` if it has one."""
    if not isinstance(inputs, Mapping):
        return dict.fromkeys([inputs] if isinstance(inputs, str) else inputs)
    return {name: None if given is None else _stated(name, given) for name, given in inputs.items()}


class Declarations:
    """Takes each type from the caller, from the file, or failing those from `learn`."""

    def __init__(self, graph: Graph, stated: Mapping[str, bytes | None]) -> None:
        self._graph = graph
        self.value_info = graph.named(GraphTag.VALUE_INFO)
        self._candidates: dict[str, list[bytes]] = defaultdict(list)
        for name, message in stated.items():
            if message:
                self._candidates[name].append(self._name_field(name) + message)
        for name, field in (*graph.inputs, *graph.named(GraphTag.OUTPUT), *self.value_info):
            self._candidates[name].append(field[4])

    def learn(self, messages: Iterable[bytes]) -> None:
        """Take these `ValueInfoProto`s for the values that have no type yet."""
        for message in messages:
            self._candidates[name_of(message)].append(message)

    def untyped(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if not self._typed(name)]

    def check_inputs(self, names: Iterable[str]) -> None:
        """ONNX Runtime works out the type of an output, but has to be told that of an input."""
        for name in map(quote, self.untyped(names)):
            raise FeedError(
                f"{name} needs a type to be an input. The model declares none, and onnx is not "
                f"installed or cannot infer it.",
                remedy=f"Give it, as in inputs={{{name}: 'float32'}}.",
                cause="untyped-input",
            )

    def fields(self, tag: int, names: Iterable[str]) -> list[bytes]:
        """A graph's whole input or output fields. A value of unknown type has only its name."""
        return [encode_field(tag, self._typed(name) or self._name_field(name)) for name in names]

    def _typed(self, name: str) -> bytes | None:
        for message in self._candidates.get(name, ()):
            if value_info(message).type not in _UNTYPED:
                return message
        catalog = self._graph.catalog
        if record := catalog.initializers.get(name) or catalog.constants.get(name):
            return self._name_field(name) + encode_tensor_type(record.type, record.shape)
        return None

    def _name_field(self, name: str) -> bytes:
        """A name that is not UTF-8 holds escapes, so its bytes are taken from its node."""
        graph = self._graph
        spellings = []
        if "\\x" in name and (index := graph.producers.get(name)) is not None:
            node = graph.node_fields[index]
            outputs = graph.catalog.outline.merged((node,), {NodeTag.OUTPUT: VALUE})
            spellings = [field[4] for field in outputs if text(field[4]) == name]
        return encode_field(_NAME, spellings[0] if spellings else name.encode())


def _stated(name: str, given: Any) -> bytes:
    with suppress(KeyError, TypeError, ValueError):
        dtype, shape = given if isinstance(given, tuple) else (given, None)
        # numpy takes None for float64, and a string would give an axis for each letter.
        if dtype is not None and not isinstance(shape, str):
            type_ = dtypes.BY_NAME.get(dtype) or dtypes.BY_NAME[np.dtype(dtype).name]
            return encode_tensor_type(type_, shape)
    raise FeedError(
        f"{quote(str(given))} is no type for input {quote(str(name))}. Give a dtype such as "
        "'float32', or one with a shape, such as ('float32', ['batch', 384])."
    )
