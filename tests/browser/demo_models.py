"""Write the models that the demo's tests open into a folder."""

import sys
import zipfile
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
    brain = helper.make_tensor("brain", TensorProto.BFLOAT16, [2], [1.5, -3])
    eighth = helper.make_tensor("eighth", TensorProto.FLOAT8E4M3FN, [2], [0.001953125, 448])
    nibbles = helper.make_tensor("nibbles", TensorProto.INT4, [3], [-8, 0, 7])
    return make_model(tensors=[*tensors, brain, eighth, nibbles])


def numbers():
    """Values and sizes that rounding would misstate, and names that differ only in the middle."""
    arrays = {
        "tiny": np.float32([1e-5, 1e-12]),
        "close": np.float32([1000.25, 1000.4]),
        "sparse": np.float32(np.arange(1000) < 4),
        "ramp": np.arange(999_600).astype(np.uint8).reshape(1, 840, 1190),
    }
    for layer in (11, 12):
        arrays[f"{'model.decoder.' * 6}{layer}{'.attention.query' * 6}"] = np.float32(0)
    return make_model(tensors=[numpy_helper.from_array(np.array(a), n) for n, a in arrays.items()])


def constants():
    table = numpy_helper.from_array(np.ones((20, 30), np.float32))
    nodes = [
        helper.make_node("Constant", [], ["table"], value=table),
        helper.make_node("Constant", [], ["sizes"], value_ints=[30, 20]),
        helper.make_node("Reshape", ["table", "sizes"], ["y"]),
    ]
    return make_model(nodes, [], [value("y", shape=[30, 20])])


def masked():
    """Looks rows up in a table of 16 MB. Its inputs share both their dimensions."""
    table = numpy_helper.from_array(np.arange(4e6, dtype=np.float32).reshape(-1, 400), "table")
    axes = numpy_helper.from_array(np.int64([2]), "axes")
    types = {"ids": TensorProto.INT64, "mask": TensorProto.BOOL, "other": TensorProto.FLOAT}
    nodes = [
        helper.make_node("Gather", ["table", "ids"], ["rows"]),
        helper.make_node("Unsqueeze", ["mask", "axes"], ["is_kept"]),
        helper.make_node("Unsqueeze", ["other", "axes"], ["filler"]),
        helper.make_node("Where", ["is_kept", "rows", "filler"], ["y"]),
    ]
    inputs = [value(name, code, ["batch", "length"]) for name, code in types.items()]
    return make_model(nodes, inputs, [value("y", shape=["batch", "length", 400])], [table, axes])


def layers(count, width):
    arrays = (np.full(width + n % 7, n, np.float32) for n in range(count))
    return make_model(
        tensors=[numpy_helper.from_array(a, f"layer.{n}") for n, a in enumerate(arrays)]
    )


def is_sample(path):
    """Whether onnx finds the sample's nodes and weights in this file."""
    if path.endswith(".zip"):
        with zipfile.ZipFile(path) as archive:
            archive.extractall(Path(path).parent)
            path = Path(path).parent / archive.namelist()[0]
    found, expected = (
        (graph.node, [(tensor.name, tensor.raw_data) for tensor in graph.initializer])
        for graph in (onnx.load(path).graph, sample_model().graph)
    )
    return found == expected


def operators(path):
    return [node.op_type for node in onnx.load(path).graph.node]


def ends(path):
    array = np.load(path)
    return array.shape, array.flat[0].item(), array.flat[-1].item()


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    save_sample_model(folder / "sample")
    for build in (markup, adder, endless, oddities, numbers, constants, masked):
        (folder / f"{build.__name__}.onnx").write_bytes(build().SerializeToString())
    onnx.save(layers(20_000, 1), folder / "long.onnx")
    (folder / "scattered").mkdir()
    scattered = folder / "scattered" / "model.onnx"
    onnx.save(
        layers(12, 50_000), scattered, save_as_external_data=True, all_tensors_to_one_file=False
    )
    onnx.save(
        layers(101, 300), folder / "many.onnx", save_as_external_data=True, location="many.data"
    )
    (folder / "page.onnx").write_text("<!doctype html><title>Sign in</title>")
