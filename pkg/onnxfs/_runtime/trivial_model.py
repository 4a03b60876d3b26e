"""The smallest model that runs, and its parts."""

from collections.abc import Sequence

from onnxfs._base import dtypes
from onnxfs._format.schema import GraphTag, ModelTag, NodeTag
from onnxfs._format.signature import encode_tensor_type
from onnxfs._format.wire import VARINT, encode_field, encode_header, tag_of

_VALUE_NAME, _OPSET_VERSION = tag_of(1), tag_of(2, VARINT)


def trivial_model(more_of_the_graph: bytes = b"") -> bytes:
    """`y = Identity(x)`, for when it takes a session to get something out of a runtime."""
    ends = value_field(GraphTag.INPUT, "onnxfs-x") + value_field(GraphTag.OUTPUT, "onnxfs-y")
    graph = identity_node("onnxfs-x", "onnxfs-y") + ends + more_of_the_graph
    opset = encode_header(_OPSET_VERSION, 13)
    model = {ModelTag.GRAPH: graph, ModelTag.OPSET_IMPORT: opset}
    return encode_header(ModelTag.IR_VERSION, 7) + _message(model)


def identity_node(source: str, target: str) -> bytes:
    """A field of a graph."""
    ends = {NodeTag.INPUT: source.encode(), NodeTag.OUTPUT: target.encode()}
    return encode_field(GraphTag.NODE, _message(ends | {NodeTag.OP_TYPE: b"Identity"}))


def value_field(
    tag: int,
    name: str,
    dtype: str | None = "float32",
    shape: Sequence[int | str | None] | None = None,
) -> bytes:
    """A graph's input or output: a tensor, or with no `dtype` a value of any type."""
    type_ = encode_tensor_type(dtypes.BY_NAME[dtype], shape) if dtype else b""
    return encode_field(tag, encode_field(_VALUE_NAME, name.encode()) + type_)


def _message(fields: dict[int, bytes]) -> bytes:
    return b"".join(encode_field(tag, value) for tag, value in fields.items())
