"""Models that are nothing but their initializers."""

import onnx
from onnx import helper

from tests.support.protos import make_model, tensors_from


def model_of(tensors):
    """`tensors` maps a name to an array or a TensorProto."""
    return make_model(tensors=tensors_from(tensors))


def write_model(folder, tensors, *, external=False):
    path = folder / "model.onnx"
    options = {"save_as_external_data": external, "location": "model.data", "size_threshold": 0}
    onnx.save(model_of(tensors), path, **options)
    return path


def model_named(text):
    """A model that has `text` wherever a model can have text."""
    weight = helper.make_tensor(text, onnx.TensorProto.FLOAT, [1], bytes(4), raw=True)
    onnx.external_data_helper.set_external_data(weight, text, 0, 4)
    weight.ClearField("raw_data")
    value = helper.make_tensor_value_info(f"{text}!", onnx.TensorProto.FLOAT, [text])
    node = helper.make_node(text, [value.name], [value.name], domain=text)
    graph = helper.make_graph([node], text, [value], [value], [weight])
    model = helper.make_model(
        graph, producer_name=text, opset_imports=[helper.make_opsetid(text, 1)]
    )
    helper.set_model_props(model, {text: text})
    return model
