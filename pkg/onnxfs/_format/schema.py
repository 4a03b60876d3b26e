"""As much of onnx.proto as it takes to find every tensor, and to follow a graph."""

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
    DOMAIN = tag_of(4)
    MODEL_VERSION = tag_of(5, VARINT)
    DOC_STRING = tag_of(6)
    GRAPH = tag_of(7)
    OPSET_IMPORT = tag_of(8)
    METADATA_PROPS = tag_of(14)
    TRAINING_INFO = tag_of(20)
    FUNCTIONS = tag_of(25)


class GraphTag:
    NODE = tag_of(1)
    NAME = tag_of(2)
    INITIALIZER = tag_of(5)
    DOC_STRING = tag_of(10)
    INPUT = tag_of(11)
    OUTPUT = tag_of(12)
    VALUE_INFO = tag_of(13)
    QUANTIZATION_ANNOTATION = tag_of(14)
    SPARSE_INITIALIZER = tag_of(15)


class NodeTag:
    INPUT = tag_of(1)
    OUTPUT = tag_of(2)
    NAME = tag_of(3)
    OP_TYPE = tag_of(4)
    ATTRIBUTE = tag_of(5)
    DOMAIN = tag_of(7)
    OVERLOAD = tag_of(8)


class AttributeTag:
    NAME = tag_of(1)
    FLOAT = tag_of(2, FIXED32)
    INTEGER = tag_of(3, VARINT)
    STRING = tag_of(4)
    TENSOR = tag_of(5)
    GRAPH = tag_of(6)
    FLOATS, PACKED_FLOATS = tag_of(7, FIXED32), tag_of(7)
    INTEGERS, PACKED_INTEGERS = tag_of(8, VARINT), tag_of(8)
    STRINGS = tag_of(9)
    TENSORS = tag_of(10)
    GRAPHS = tag_of(11)
    TYPE_PROTO = tag_of(14)
    TYPE_PROTOS = tag_of(15)
    KIND = tag_of(20, VARINT)
    SPARSE_TENSOR = tag_of(22)
    SPARSE_TENSORS = tag_of(23)
    LISTS = frozenset({FLOATS, PACKED_FLOATS, INTEGERS, PACKED_INTEGERS, STRINGS})


class SparseTag:
    VALUES = tag_of(1)
    INDICES = tag_of(2)
    DIM, PACKED_DIMS = tag_of(3, VARINT), tag_of(3)


class FunctionTag:
    NAME = tag_of(1)
    INPUT = tag_of(4)
    OUTPUT = tag_of(5)
    NODE = tag_of(7)
    DOMAIN = tag_of(10)
    ATTRIBUTE_PROTO = tag_of(11)
    OVERLOAD = tag_of(13)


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
            ModelTag.DOMAIN,
            ModelTag.DOC_STRING,
            ModelTag.OPSET_IMPORT,
            ModelTag.METADATA_PROPS,
        }
    ),
    "Graph": frozenset(
        {
            GraphTag.NAME,
            GraphTag.DOC_STRING,
            GraphTag.INPUT,
            GraphTag.OUTPUT,
            GraphTag.VALUE_INFO,
            GraphTag.QUANTIZATION_ANNOTATION,
        }
    ),
    "Node": frozenset(
        {
            NodeTag.INPUT,
            NodeTag.OUTPUT,
            NodeTag.NAME,
            NodeTag.OP_TYPE,
            NodeTag.DOMAIN,
            NodeTag.OVERLOAD,
        }
    ),
    "Attribute": frozenset({AttributeTag.NAME, AttributeTag.TYPE_PROTO, AttributeTag.TYPE_PROTOS}),
    "SparseTensor": frozenset({SparseTag.PACKED_DIMS}),
    "Function": frozenset(
        {
            FunctionTag.NAME,
            FunctionTag.INPUT,
            FunctionTag.OUTPUT,
            FunctionTag.DOMAIN,
            FunctionTag.OVERLOAD,
        }
    ),
    "TrainingInfo": frozenset(),
    "Tensor": frozenset({TensorTag.PACKED_DIMS, TensorTag.NAME, TensorTag.EXTERNAL_DATA}),
}
"""Fields that are read however long they are. Any other long field is stepped over."""
