"""What a session needs of a runtime, and what the two runtimes have in common."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from onnxfs._format.schema import GraphTag, ModelTag, NodeTag
from onnxfs._format.wire import VARINT, encode_field, encode_header, tag_of
from onnxfs._vocabulary import dtypes
from onnxfs._vocabulary.errors import Error
from onnxfs._vocabulary.steps import Plan

TENSOR_TYPES = {f"tensor({type_.onnx_name})": type_ for type_ in dtypes.BY_NAME.values()}
"""Element types, by the way that ONNX Runtime spells a tensor of them."""

_LONGEST_REASON = 2000


class NodeArg(NamedTuple):
    """An input or output, as onnxruntime describes it."""

    name: str
    type: str
    shape: list[int | str | None]
    """Empty for a scalar, and when the rank is unknown."""


class Engine(Protocol):
    """A model that a runtime has loaded."""

    inputs: list[NodeArg]
    outputs: list[NodeArg]
    overridable: list[NodeArg]
    """Initializers that a run may replace."""

    def run(self, names: Sequence[str], feeds: dict[str, Any], options: Any) -> Plan[list[Any]]:
        """The named outputs. Names and feeds have been checked."""

    def close(self) -> None:
        """Release the model, once the runs under way have ended."""


class EngineError(Error, RuntimeError):
    """The runtime could not load or run the model."""

    @classmethod
    def during(cls, action: str, reason: str) -> EngineError:
        """The runtime's `reason` quotes names from the model, so it is escaped."""
        shown = (c if c.isprintable() else repr(c)[1:-1] for c in reason[:_LONGEST_REASON].strip())
        return cls(f"ONNX Runtime could not {action} the model: {''.join(shown)}")


def trivial_model() -> bytes:
    """`y = Identity(x)`, for when it takes a session to get something out of a runtime."""
    first, second, first_number = tag_of(1), tag_of(2), tag_of(1, VARINT)
    float_tensor = encode_field(second, encode_field(first, encode_header(first_number, 1)))
    node = {NodeTag.INPUT: b"x", NodeTag.OUTPUT: b"y", NodeTag.OP_TYPE: b"Identity"}
    graph = {
        GraphTag.NODE: _message(node),
        GraphTag.INPUT: encode_field(first, b"x") + float_tensor,
        GraphTag.OUTPUT: encode_field(first, b"y") + float_tensor,
    }
    opset = encode_header(tag_of(2, VARINT), 13)
    model = {ModelTag.GRAPH: _message(graph), ModelTag.OPSET_IMPORT: opset}
    return encode_header(ModelTag.IR_VERSION, 7) + _message(model)


def _message(fields: dict[int, bytes]) -> bytes:
    return b"".join(encode_field(tag, value) for tag, value in fields.items())
