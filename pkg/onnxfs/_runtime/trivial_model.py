"""The smallest model that runs."""

from onnxfs._format.schema import GraphTag, ModelTag, NodeTag
from onnxfs._format.wire import VARINT, encode_field, encode_header, tag_of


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
