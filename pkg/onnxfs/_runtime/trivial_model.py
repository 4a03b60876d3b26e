"""The smallest model that runs, and its parts."""

from onnxfs._format.schema import GraphTag, ModelTag, NodeTag
from onnxfs._format.wire import VARINT, encode_field, encode_header, tag_of


def trivial_model(more_of_the_graph: bytes = b"") -> bytes:
    """`y = Identity(x)`, for when it takes a session to get something out of a runtime."""
    ends = float_value(GraphTag.INPUT, "onnxfs-x") + float_value(GraphTag.OUTPUT, "onnxfs-y")
    graph = identity_node("onnxfs-x", "onnxfs-y") + ends + more_of_the_graph
    opset = encode_header(tag_of(2, VARINT), 13)
    model = {ModelTag.GRAPH: graph, ModelTag.OPSET_IMPORT: opset}
    return encode_header(ModelTag.IR_VERSION, 7) + _message(model)


def identity_node(source: str, target: str) -> bytes:
    """A field of a graph."""
    ends = {NodeTag.INPUT: source.encode(), NodeTag.OUTPUT: target.encode()}
    return encode_field(GraphTag.NODE, _message(ends | {NodeTag.OP_TYPE: b"Identity"}))


def float_value(tag: int, name: str) -> bytes:
    """A graph's input or output: a float tensor of any shape."""
    first, second, first_number = tag_of(1), tag_of(2), tag_of(1, VARINT)
    type_ = encode_field(first, encode_header(first_number, 1))
    return encode_field(tag, _message({first: name.encode(), second: type_}))


def _message(fields: dict[int, bytes]) -> bytes:
    return b"".join(encode_field(tag, value) for tag, value in fields.items())
