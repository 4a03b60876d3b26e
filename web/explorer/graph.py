"""The nodes around one value of the main graph, as plain data."""

from typing import Any

import onnxfs

_MOST_READERS = 50
_LONGEST_ATTRIBUTE = 60


def around(model: onnxfs.Model, value: str) -> dict[str, Any]:
    source, readers = model.nodes.producer(value), model.nodes.consumers(value)
    return {
        "source": source and _node(source),
        "readers": [_node(node) for node in readers[:_MOST_READERS]],
        "unlisted": max(len(readers) - _MOST_READERS, 0),
    }


def _node(node: "onnxfs.Node") -> dict[str, Any]:
    return {
        "operator": node.op_type,
        "name": node.name,
        "inputs": [name for name in node.inputs if name],
        "outputs": [name for name in node.outputs if name],
        "attributes": [f"{name}={_short(value)}" for name, value in node.attributes.items()],
    }


def _short(value: object) -> str:
    is_plain = isinstance(value, (int, float, str, list))
    return text if is_plain and len(text := str(value)) <= _LONGEST_ATTRIBUTE else "…"
