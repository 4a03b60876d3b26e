"""Write the models that the demo's tests open into a folder."""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tests.support.protos import make_model, value
from tools.sample_model import sample_model, save_sample_model

MARKUP = "<img src=x><b>bold</b>"


def markup():
    """Markup wherever a model can hold text."""
    weight = numpy_helper.from_array(np.float32([10, 20, 30]), f"weight{MARKUP}")
    words = helper.make_tensor("words", TensorProto.STRING, [1], [MARKUP.encode()])
    lost = TensorProto(name="lost", data_type=TensorProto.FLOAT, dims=[4], data_location="EXTERNAL")
    lost.external_data.add(key="location", value=MARKUP)
    x, y = value(f"x{MARKUP}", shape=[MARKUP]), value(f"y{MARKUP}", shape=["n"])
    nodes = [helper.make_node(MARKUP, [x.name, weight.name], [y.name], domain=MARKUP)]
    result = make_model(nodes, [x], [y], [weight, words, lost])
    result.producer_name = MARKUP
    helper.set_model_props(result, {MARKUP: MARKUP})
    return result


def adder():
    weight = numpy_helper.from_array(np.int64([10, 20, 30]), "weight")
    x, y = (value(name + MARKUP, TensorProto.INT64, [3]) for name in "xy")
    return make_model([helper.make_node("Add", [x.name, "weight"], [y.name])], [x], [y], [weight])


def endless():
    """Loops x times 2**62 times, so x = 0 ends at once and x = 1 never."""
    state = [value("go", TensorProto.BOOL, []), value("sum", shape=[])]
    results = [value("again", TensorProto.BOOL, []), value("next", shape=[])]
    steps = [
        helper.make_node("Identity", ["go"], ["again"]),
        helper.make_node("Neg", ["sum"], ["next"]),
    ]
    body = helper.make_graph(steps, "body", [value("i", TensorProto.INT64, []), *state], results)
    nodes = [
        helper.make_node("Mul", ["x", "many"], ["trips"]),
        helper.make_node("Loop", ["trips", "true", "start"], ["y"], body=body),
    ]
    constants = {"many": np.int64(2**62), "true": np.True_, "start": np.float32(7)}
    tensors = [numpy_helper.from_array(np.array(array), name) for name, array in constants.items()]
    return make_model(nodes, [value("x", TensorProto.INT64, [])], [value("y", shape=[])], tensors)


def oddities():
    arrays = {"broken": np.float32([np.nan, np.inf, 0, 1]), "empty": np.zeros((0, 3), np.float32)}
    tensors = [numpy_helper.from_array(array, name) for name, array in arrays.items()]
    brain = helper.make_tensor("brain", TensorProto.BFLOAT16, [2], bytes(4), raw=True)
    return make_model(tensors=[*tensors, brain])


def layers(count, width):
    arrays = (np.full(width + n % 7, n, np.float32) for n in range(count))
    return make_model(
        tensors=[numpy_helper.from_array(a, f"layer.{n}") for n, a in enumerate(arrays)]
    )


def is_sample(path):
    """Whether onnx finds the sample's nodes and weights in this file."""
    found, expected = (
        (graph.node, [(tensor.name, tensor.raw_data) for tensor in graph.initializer])
        for graph in (onnx.load(path).graph, sample_model().graph)
    )
    return found == expected


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    save_sample_model(folder / "sample")
    for build in (markup, adder, endless, oddities):
        (folder / f"{build.__name__}.onnx").write_bytes(build().SerializeToString())
    onnx.save(layers(20_000, 1), folder / "long.onnx")
    (folder / "scattered").mkdir()
    scattered = folder / "scattered" / "model.onnx"
    onnx.save(
        layers(12, 50_000), scattered, save_as_external_data=True, all_tensors_to_one_file=False
    )
    (folder / "page.onnx").write_text("<!doctype html><title>Sign in</title>")
