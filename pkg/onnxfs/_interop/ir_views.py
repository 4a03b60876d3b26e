"""An `onnx_ir.Model` as its serializer is to see it: with other tensors in the place of its own.

Serializing the model itself would load every tensor, and rename some. A clone would take as long
again, and cannot be made of a graph that is out of order.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import onnx_ir as ir

from onnxfs._base.messages import quote
from onnxfs.errors import FormatError

_KINDS = ir.AttributeType
_MAY_HOLD_TENSORS = frozenset((_KINDS.TENSOR, _KINDS.TENSORS, _KINDS.GRAPH, _KINDS.GRAPHS))


class _View:
    """An object with some attributes overridden."""

    def __init__(self, viewed: Any, **overrides: Any) -> None:
        self._viewed = viewed
        vars(self).update(overrides)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._viewed, name)


class _NodesView(_View):
    """A graph or function, which is a sequence of the overriding `nodes`."""

    def __iter__(self) -> Iterator[Any]:
        yield from self.nodes

    def __len__(self) -> int:
        return len(self.nodes)


class Views:
    """Shows `swap(tensor)` for each tensor."""

    def __init__(self, swap: Callable[[ir.TensorProtocol], ir.TensorProtocol]) -> None:
        self._swap = swap

    def model(self, model: ir.Model) -> Any:
        graph = self._graph(model.graph)
        functions = {
            key: _NodesView(f, attributes=self._attributes(f.attributes), nodes=self._nodes(f))
            for key, f in model.functions.items()
        }
        return _View(model, graph=graph, functions=functions)

    def _graph(self, graph: ir.Graph) -> _View:
        nodes = self._nodes(graph)
        initializers = {}
        for name, value in graph.initializers.items():
            if value.const_value is None:  # onnx-ir would leave it out, with only a log line.
                raise FormatError(
                    f"The initializer {quote(name)} has no const_value. Give it one, or remove it."
                )
            initializers[name] = _View(value, const_value=self._swap(value.const_value))
        return _NodesView(graph, nodes=nodes, initializers=initializers)

    def _nodes(self, nodes: Iterable[ir.Node]) -> list[Any]:
        return [
            _View(node, attributes=self._attributes(node.attributes))
            if any(each.type in _MAY_HOLD_TENSORS for each in node.attributes.values())
            else node
            for node in nodes
        ]

    def _attributes(self, attributes: Mapping[str, ir.Attr]) -> dict[str, Any]:
        return {name: self._attribute(attribute) for name, attribute in attributes.items()}

    def _attribute(self, attribute: ir.Attr) -> Any:
        kind, value = attribute.type, attribute.value
        if kind not in _MAY_HOLD_TENSORS or value is None:
            return attribute
        view: Any = self._swap if kind in (_KINDS.TENSOR, _KINDS.TENSORS) else self._graph
        is_list = kind in (_KINDS.TENSORS, _KINDS.GRAPHS)
        return _View(attribute, value=list(map(view, value)) if is_list else view(value))
