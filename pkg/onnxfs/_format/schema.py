"""As much of onnx.proto as it takes to find every tensor."""

from __future__ import annotations

from typing import NamedTuple

from onnxfs._format.wire import FIXED32, FIXED64, VARINT, tag_of


class Link(NamedTuple):
    """A field that can lead to tensors. Its name is the one that `onnx` uses."""

    name: str
    kind: str
    repeated: bool


LINKS: dict[str, dict[int, Link]] = {
    "Model": {
        tag_of(7): Link("graph", "Graph", repeated=False),
        tag_of(20): Link("training_info", "TrainingInfo", repeated=True),
        tag_of(25): Link("functions", "Function", repeated=True),
    },
    "Graph": {
        tag_of(1): Link("node", "Node", repeated=True),
        tag_of(5): Link("initializer", "Tensor", repeated=True),
        tag_of(15): Link("sparse_initializer", "SparseTensor", repeated=True),
    },
    "Node": {
        tag_of(5): Link("attribute", "Attribute", repeated=True),
    },
    "Attribute": {
        tag_of(5): Link("t", "Tensor", repeated=False),
        tag_of(6): Link("g", "Graph", repeated=False),
        tag_of(10): Link("tensors", "Tensor", repeated=True),
        tag_of(11): Link("graphs", "Graph", repeated=True),
        tag_of(22): Link("sparse_tensor", "SparseTensor", repeated=False),
        tag_of(23): Link("sparse_tensors", "SparseTensor", repeated=True),
    },
    "SparseTensor": {
        tag_of(1): Link("values", "Tensor", repeated=False),
        tag_of(2): Link("indices", "Tensor", repeated=False),
    },
    "Function": {
        tag_of(7): Link("node", "Node", repeated=True),
        tag_of(11): Link("attribute_proto", "Attribute", repeated=True),
    },
    "TrainingInfo": {
        tag_of(1): Link("initialization", "Graph", repeated=False),
        tag_of(2): Link("algorithm", "Graph", repeated=False),
    },
    "Tensor": {},
}


class ModelTag:
    IR_VERSION = tag_of(1, VARINT)
    PRODUCER_NAME = tag_of(2)
    PRODUCER_VERSION = tag_of(3)
    GRAPH = tag_of(7)
    OPSET_IMPORT = tag_of(8)
    METADATA_PROPS = tag_of(14)


class GraphTag:
    NODE = tag_of(1)
    INITIALIZER = tag_of(5)
    INPUT = tag_of(11)
    OUTPUT = tag_of(12)
    SPARSE_INITIALIZER = tag_of(15)


class NodeTag:
    INPUT = tag_of(1)
    OUTPUT = tag_of(2)
    OP_TYPE = tag_of(4)
    DOMAIN = tag_of(7)


class AttributeTag:
    NAME = tag_of(1)
    INTEGER = tag_of(3, VARINT)
    LISTS = frozenset({tag_of(7, FIXED32), tag_of(8, VARINT), tag_of(9)})
    """One of its `floats`, `ints` or `strings`."""


class FunctionTag:
    NAME = tag_of(1)
    INPUT = tag_of(4)
    OUTPUT = tag_of(5)
    DOMAIN = tag_of(10)


class TensorTag:
    DIM = tag_of(1, VARINT)
    PACKED_DIMS = tag_of(1)
    DATA_TYPE = tag_of(2, VARINT)
    SEGMENT = tag_of(3)
    STRING_DATA = tag_of(6)
    NAME = tag_of(8)
    RAW_DATA = tag_of(9)
    EXTERNAL_DATA = tag_of(13)
    DATA_LOCATION = tag_of(14, VARINT)


class EntryTag:
    KEY = tag_of(1)
    VALUE = tag_of(2)


TYPED_FIELDS: dict[str, tuple[int, int]] = {
    "float_data": (tag_of(4), tag_of(4, FIXED32)),
    "int32_data": (tag_of(5), tag_of(5, VARINT)),
    "string_data": (TensorTag.STRING_DATA, TensorTag.STRING_DATA),
    "int64_data": (tag_of(7), tag_of(7, VARINT)),
    "double_data": (tag_of(10), tag_of(10, FIXED64)),
    "uint64_data": (tag_of(11), tag_of(11, VARINT)),
}
"""Each typed field's tag when its values are packed, and when they come one by one."""

TYPED_TAGS = frozenset(tag for tags in TYPED_FIELDS.values() for tag in tags)

DESCRIPTIVE: dict[str, frozenset[int]] = {
    "Model": frozenset(
        {
            ModelTag.PRODUCER_NAME,
            ModelTag.PRODUCER_VERSION,
            ModelTag.OPSET_IMPORT,
            ModelTag.METADATA_PROPS,
        }
    ),
    "Graph": frozenset({GraphTag.INPUT, GraphTag.OUTPUT}),
    "Node": frozenset({NodeTag.INPUT, NodeTag.OUTPUT, NodeTag.OP_TYPE, NodeTag.DOMAIN}),
    "Attribute": frozenset({AttributeTag.NAME}),
    "SparseTensor": frozenset(),
    "Function": frozenset(
        {FunctionTag.NAME, FunctionTag.INPUT, FunctionTag.OUTPUT, FunctionTag.DOMAIN}
    ),
    "TrainingInfo": frozenset(),
    "Tensor": frozenset({TensorTag.PACKED_DIMS, TensorTag.NAME, TensorTag.EXTERNAL_DATA}),
}
"""Fields that are read however long they are. Any other long field is stepped over."""
