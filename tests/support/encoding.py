"""Writes protobuf by hand, which can say what `onnx` never would, and needs no `onnx`."""

import struct

FLOAT, UINT8, INT64, STRING, BFLOAT16, INT4 = 1, 2, 7, 8, 16, 22


def varint(value, width=0):
    """`width` pads it to that many bytes."""
    value &= (1 << 64) - 1
    septets = [value >> shift & 0x7F for shift in range(0, max(value.bit_length(), 1), 7)]
    septets += [0] * (width - len(septets))
    return bytes(septet | 0x80 for septet in septets[:-1]) + bytes(septets[-1:])


def tag(field_number, wire_type):
    return varint(field_number << 3 | wire_type)


def number(field_number, value):
    return tag(field_number, 0) + varint(value)


def field(field_number, *parts):
    body = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    return tag(field_number, 2) + varint(len(body)) + body


def tensor(name, code, shape, *storage):
    dims = b"".join(number(1, dim) for dim in shape)
    return dims + number(2, code) + field(8, name) + b"".join(storage)


def raw(data):
    return field(9, data)


def external(location, **keys):
    entries = {"location": location, **keys}.items()
    fields = (field(13, field(1, key), field(2, str(value))) for key, value in entries)
    return b"".join(fields) + number(14, 1)


def floats(name, *values):
    return tensor(name, FLOAT, [len(values)], raw(struct.pack(f"<{len(values)}f", *values)))


def node(op_type, *attributes):
    """A graph's `node` field."""
    return field(1, field(4, op_type), *(field(5, attribute) for attribute in attributes))


def constant(value):
    return node("Constant", field(1, "value") + field(5, value))


def model(*graph_fields):
    return number(1, 10) + field(7, *graph_fields) + field(8, number(2, 21))


def model_of(*initializers):
    return model(*(field(5, initializer) for initializer in initializers))


def nested(levels, graph):
    """The fields of a graph that holds `graph` inside so many levels of subgraph."""
    for _ in range(levels):
        graph = node("If", field(1, "then_branch") + field(6, graph))
    return graph
