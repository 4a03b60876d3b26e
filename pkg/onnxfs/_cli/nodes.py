"""The `nodes` command."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from fnmatch import filter as matching
from typing import Any

from onnxfs import Tensor
from onnxfs._base.messages import printable
from onnxfs._cli.models import opened
from onnxfs._cli.terminal import Bar, Report, for_json
from onnxfs._display import wording
from onnxfs._format.graph import unknown
from onnxfs._graph import Node, SparseTensor, Subgraph

_LONGEST_ATTRIBUTE = 60


def nodes(arguments: Namespace, bar: Bar) -> Report:
    with opened(arguments, bar) as model:
        chosen = _select(list(model.nodes), arguments.names)
    if arguments.json:
        return Report(list(map(_as_data, chosen)), ())
    width = len(str(len(model.nodes)))
    lines = [line for node in chosen for line in _lines(node, f"{node.index:>{width}}  ")]
    return Report(None, [*lines, wording.counted(len(chosen), "node")])


def _select(all_nodes: list[Node], names: list[str]) -> list[Node]:
    """The nodes that have such a name or operator, or that read or compute such a value."""
    if not names:
        return all_nodes
    words = [set(_words(node)) for node in all_nodes]
    known = set[str]().union(*words) - {""}
    wanted: set[str] = set()
    for name in names:
        if not (found := [name] if name in known else matching(known, name)):
            raise unknown("node, operator or value", name, sorted(known))
        wanted.update(found)
    return [node for node, own in zip(all_nodes, words, strict=True) if own & wanted]


def _words(node: Node) -> Iterator[str]:
    yield from (node.name, node.op_type, _operator(node), *node.inputs, *node.outputs)
    for _, graph in _subgraphs(node):
        for inner in graph.nodes:
            yield from _words(inner)


def _operator(node: Node) -> str:
    return f"{node.domain}.{node.op_type}" if node.domain else node.op_type


def _subgraphs(node: Node) -> Iterator[tuple[str, Subgraph]]:
    for name, value in node.attributes.items():
        items = value if isinstance(value, list) else [value]
        yield from ((name, item) for item in items if isinstance(item, Subgraph))


def _lines(node: Node, margin: str) -> Iterator[str]:
    """Such as `y = Conv(x, w, strides=[2, 2])  # stem`, with its subgraphs below."""
    settings = (
        f"{name}={wording.shorten(_as_text(value), _LONGEST_ATTRIBUTE)}"
        for name, value in node.attributes.items()
    )
    given = ", ".join([*(name or "_" for name in node.inputs), *settings])
    line = f"{margin}{', '.join(name or '_' for name in node.outputs)} = {_operator(node)}({given})"
    yield printable(f"{line}  # {node.name}" if node.name else line)
    indent = " " * len(margin)
    for name, graph in _subgraphs(node):
        inputs, outputs = (", ".join(v.name for v in end) for end in (graph.inputs, graph.outputs))
        yield printable(f"{indent}  {name}({inputs}) -> {outputs}:")
        for inner in graph.nodes:
            yield from _lines(inner, f"{indent}    ")


def _as_text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_as_text, value[:_LONGEST_ATTRIBUTE]))}]"
    if isinstance(value, Tensor):
        return value.dtype + wording.shape_text(value.shape)
    if isinstance(value, SparseTensor):
        return "sparse" + wording.shape_text(value.shape)
    if isinstance(value, Subgraph):
        return "graph"
    return wording.number(value) if isinstance(value, float) else repr(value)


def _as_data(value: Any) -> Any:
    if isinstance(value, Node):
        fields = ("index", "op_type", "domain", "name", "inputs", "outputs")
        attributes = {name: _as_data(item) for name, item in value.attributes.items()}
        return {field: getattr(value, field) for field in fields} | {"attributes": attributes}
    if isinstance(value, list):
        return list(map(_as_data, value))
    if isinstance(value, Tensor):
        return {"dtype": value.dtype, "shape": value.shape}
    if isinstance(value, SparseTensor):
        return {"values": _as_data(value.values), "shape": value.shape}
    if isinstance(value, Subgraph):
        return {
            "inputs": [end.name for end in value.inputs],
            "outputs": [end.name for end in value.outputs],
            "nodes": list(map(_as_data, value.nodes)),
        }
    return {"hex": value.hex()} if isinstance(value, bytes) else for_json(value)
