"""What onnx-ir would leave out of a model without raising. For the rest it raises by itself."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from typing import Any

from onnxfs._base.messages import quote

_FIRST_WITH_DEVICES = 11
"""onnx-ir writes no device configurations into a model of an earlier IR version."""


def find_loss(model: Any) -> str | None:
    """The first such part of an `onnx.ModelProto`, in words. Unknown fields are discarded."""
    size = model.ByteSize()
    model.DiscardUnknownFields()
    if model.ByteSize() != size:
        return "fields that this version of onnx does not know"
    return next(_Losses(model).in_model(), None)


def cause_of(error: BaseException) -> str:
    """onnx-ir wraps an error once for each message around the fault. This quotes the innermost."""
    return cause_of(error.__cause__) if error.__cause__ else quote(str(error))


class _Losses:
    def __init__(self, model: Any) -> None:
        self._model = model
        self._drops_devices = model.ir_version < _FIRST_WITH_DEVICES

    def in_model(self) -> Iterator[str]:
        model = self._model
        if model.training_info:
            yield "its training information"
        if self._drops_devices and model.configuration:
            yield "its device configurations"
        yield from _in_metadata(model)
        names = ((f.domain, f.name, f.overload) for f in model.functions)
        yield from _repeats("functions", names)
        yield from self._in_graph(model.graph)
        for function in model.functions:
            yield from _in_metadata(function)
            yield from self._in_attributes(function.attribute_proto)
            yield from self._in_nodes(function.node)

    def _in_graph(self, graph: Any) -> Iterator[str]:
        if graph.sparse_initializer:
            yield f"the sparse initializer {quote(graph.sparse_initializer[0].values.name)}"
        names = [tensor.name for tensor in graph.initializer]
        if not all(names):
            yield "an initializer that has no name"
        yield from _repeats("initializers", names)
        if annotated := [note.tensor_name for note in graph.quantization_annotation]:
            yield from _repeats("quantization annotations", annotated)
            defined = {*names, *(value.name for value in graph.input)}
            defined.update(name for node in graph.node for name in node.output)
            for name in set(annotated) - defined:
                yield f"the quantization annotation of {quote(name)}"
        yield from _in_metadata(graph)
        yield from self._in_nodes(graph.node)

    def _in_nodes(self, nodes: Iterable[Any]) -> Iterator[str]:
        for node in nodes:
            if self._drops_devices and node.device_configurations:
                yield f"the device configurations of node {quote(node.name)}"
            if node.metadata_props:
                yield from _in_metadata(node)
            if node.attribute:
                yield from self._in_attributes(node.attribute)

    def _in_attributes(self, attributes: Any) -> Iterator[str]:
        yield from _repeats("attributes", (attribute.name for attribute in attributes))
        for attribute in attributes:
            if attribute.ref_attr_name:
                continue
            if attribute.type == attribute.UNDEFINED:
                yield f"the attribute {quote(attribute.name)}, which has no type"
            elif attribute.type == attribute.GRAPH:
                yield from self._in_graph(attribute.g)
            elif attribute.type == attribute.GRAPHS:
                for graph in attribute.graphs:
                    yield from self._in_graph(graph)


def _in_metadata(message: Any) -> Iterator[str]:
    pairs = dict.fromkeys((entry.key, entry.value) for entry in message.metadata_props)
    return _repeats("metadata entries", (key for key, _ in pairs))


def _repeats(kind: str, names: Iterable[Hashable]) -> Iterator[str]:
    seen = set()
    for name in names:
        if name in seen:
            yield f"one of two {kind} named {quote(str(name))}"
        seen.add(name)
