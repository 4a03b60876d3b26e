import struct

import numpy as np
import onnx
import pytest
from onnx import AttributeProto, helper, numpy_helper
from onnx.helper import make_node

import onnxfs
from tests.graph.models import WEIGHTS, layered, write
from tests.support import encoding
from tests.support.encoding import field, number, varint
from tests.support.protos import make_model


def assert_same_nodes(nodes, protos):
    assert len(nodes) == len(protos)
    for node, proto in zip(nodes, protos, strict=True):
        assert (node.op_type, node.domain, node.name) == (proto.op_type, proto.domain, proto.name)
        assert (node.inputs, node.outputs) == (tuple(proto.input), tuple(proto.output))
        attributes = node.attributes
        assert list(attributes) == [attribute.name for attribute in proto.attribute]
        for attribute in proto.attribute:
            assert_same_value(attributes[attribute.name], helper.get_attribute_value(attribute))


def assert_same_value(found, expected):
    if isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_same_value(*pair)
    elif isinstance(expected, onnx.GraphProto):
        assert_same_nodes(found.nodes, expected.node)
        assert [v.name for v in found.inputs] == [v.name for v in expected.input]
        assert [v.name for v in found.outputs] == [v.name for v in expected.output]
        assert_same_value(list(found.initializers.values()), list(expected.initializer))
    elif isinstance(expected, onnx.TensorProto):
        np.testing.assert_array_equal(found.numpy(), numpy_helper.to_array(expected), strict=True)
    elif isinstance(expected, onnx.TypeProto):
        assert found.startswith(expected.WhichOneof("value")[:3])
    else:
        np.testing.assert_equal(found.encode() if isinstance(found, str) else found, expected)


def test_the_corpus(corpus):
    for path in sorted(corpus.glob("*/*/model.onnx"))[::3]:
        with onnxfs.open(path) as model:
            assert_same_nodes(model.nodes, onnx.load(path).graph.node)


def test_a_real_model(find_real_model):
    path = find_real_model("kokoro-quantized", "external").path
    with onnxfs.open(path) as model:
        assert_same_nodes(model.nodes, onnx.load(path).graph.node)


def test_following_a_value(tmp_path):
    model = onnxfs.open(write(layered(), tmp_path))
    before, nodes = model.stats, model.nodes
    assert nodes.producer("b") == nodes["two"] == nodes[3] == nodes[-4]
    assert nodes.producer("x") is nodes.producer("first") is None
    assert nodes.consumers("b") == nodes.consumers("captured") == [nodes["choice"]]
    assert nodes.consumers("left") == []
    inner = nodes["choice"].attributes["then_branch"].nodes
    assert inner.consumers("captured") == inner[:1] == [inner.producer("inner")]
    tensor = nodes.producer("constant").attributes["value"]
    assert model.stats == before
    np.testing.assert_array_equal(tensor[3], WEIGHTS["constant"][3])
    with pytest.raises(KeyError, match=r"no value 'positiv'\. Did you mean 'positive'"):
        nodes.consumers("positiv")
    with pytest.raises(KeyError, match="Did you mean 'choice'"):
        nodes["choise"]
    with pytest.raises(AttributeError):
        nodes[0].op_type = "Add"
    with pytest.raises(TypeError):
        nodes[0].attributes["axis"] = 1


def test_the_nearest_name_among_many():
    names = [f"/block.{index}/Relu_output_0" for index in range(5000)]
    nodes = (field(1, field(2, name), field(4, "Relu")) for name in names)
    with pytest.raises(KeyError, match=r"Did you mean '/block\.4321/Relu_output_0'"):
        onnxfs.open(encoding.model(*nodes)).nodes.producer("/block.4321/relu_output_0")


def test_long_and_packed_attributes():
    numbers, words = list(range(-700, 700)), ["w" * 2000, "x"]
    node = encoding.node(
        "Odd",
        field(1, "ints") + field(8, *map(varint, numbers)) + number(20, AttributeProto.INTS),
        field(1, "floats") + field(7, struct.pack("<1400f", *numbers)),
        field(1, "strings") + b"".join(field(9, word) for word in words),
        field(1, "zero") + number(20, AttributeProto.INT),
        field(1, "none") + number(20, AttributeProto.INTS),
        field(1, "binary") + field(4, b"\xff"),
        field(1, "blob") + field(4, b"z" * 5000),
    )
    found = dict(onnxfs.open(encoding.model(node)).nodes[0].attributes)
    assert found.pop("blob").tobytes() == b"z" * 5000
    assert found == {
        "ints": numbers,
        "floats": numbers,
        "strings": words,
        "zero": 0,
        "none": [],
        "binary": b"\xff",
    }


def test_a_sparse_attribute():
    parts = map(numpy_helper.from_array, (np.float32([5]), np.int64([2])))
    node = make_node("Constant", [], ["s"], sparse_value=helper.make_sparse_tensor(*parts, [4]))
    values, indices, shape = onnxfs.open(make_model([node])).nodes[0].attributes["sparse_value"]
    assert (values[0], indices[0], shape) == (5, 2, (4,))


def test_damage_names_the_file():
    model = onnxfs.open(encoding.model(field(1, b"\x0a\x7f")))
    with pytest.raises(onnxfs.FormatError, match="is not a valid ONNX model"):
        model.nodes[0]


def test_constants_of_every_form(call, tmp_path):
    expected = {
        "value_float": np.array(0.5, np.float32),
        "value": WEIGHTS["constant"],
        "value_floats": np.float32([1, 2]),
        "value_int": np.array(-3, np.int64),
        "value_ints": np.int64([4, -5]),
        "value_string": np.array("é", object),
        "value_strings": np.array(["a", ""], object),
    }
    given = {name: array.tolist() for name, array in expected.items()}
    given["value"] = numpy_helper.from_array(expected["value"], "another name")
    nodes = [make_node("Constant", [], [name], **{name: item}) for name, item in given.items()]
    nodes.append(make_node("Constant", [], ["foreign"], domain="other", value=given["value"]))
    model = onnxfs.open(write(make_model(nodes), tmp_path))
    arrays = call(model.read, model.constants)
    assert list(arrays) == list(expected)
    for name, array in expected.items():
        np.testing.assert_array_equal(arrays[name], array, strict=True)
        np.testing.assert_array_equal(call(model.constants[name].numpy), array, strict=True)
    with pytest.raises(KeyError, match="Did you mean 'value_ints'"):
        model.read(["values_ints"])

    new, path = -expected["value"], tmp_path / "new.onnx"
    call(onnxfs.save, model, path, replace={"value": new})
    np.testing.assert_array_equal(onnxfs.open(path).read("node[1].value")["node[1].value"], new)
    with pytest.raises(onnxfs.UnsupportedError, match="to_ir"):
        onnxfs.save(model, path, replace={"value_int": np.int64(1)})


def test_a_proto_with_a_constant_whose_name_is_not_utf8():
    node = make_node("Constant", [], ["??"], value=numpy_helper.from_array(np.float32([7])))
    content = make_model([node]).SerializeToString().replace(b"??", b"\xff\xfe")
    model = onnxfs.open(onnx.load_from_string(content))
    assert model.constants[r"\xff\xfe"].numpy() == [7]
