"""Models to save, and onnx's view of what was saved."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tests.support.protos import make_model, tensors_from, tensors_in, value


def model_of(initializers, nodes=(), outputs=(), inputs=(), **options):
    """`initializers` maps names to arrays. Outputs are float matrices unless described."""
    outputs = [matrix(output) if isinstance(output, str) else output for output in outputs]
    return make_model(nodes, inputs, outputs, tensors_from(initializers), **options)


def matrix(name):
    return value(name, shape=[None, None])


def constant(name, array):
    return helper.make_node("Constant", [], [name], value=numpy_helper.from_array(array))


def version(number, count=3):
    """A model whose every value, and whose doc string, says which version it is."""
    weights = {f"w{index}": np.full(1000, number + index, np.float32) for index in range(count)}
    return model_of(weights, doc_string=str(number))


def version_at(path):
    """The version that onnx loads from `path`. It must be that version throughout."""
    model = onnx.load(path)
    number = int(model.doc_string)
    assert plain(model) == plain(version(number, len(model.graph.initializer)))
    return number


def plain(model):
    """A loaded model's bytes, with each tensor stored in one canonical way."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    for tensor in tensors_in(copy).values():
        assert not tensor.external_data
        tensor.ClearField("data_location")
        if tensor.data_type != TensorProto.STRING and not tensor.HasField("raw_data"):
            tensor.raw_data = numpy_helper.from_array(numpy_helper.to_array(tensor)).raw_data
            for kind in ("float", "int32", "int64", "double", "uint64"):
                tensor.ClearField(f"{kind}_data")
    return copy.SerializeToString()


def references(path):
    """The `external_data` of each external tensor, by name."""
    tensors = tensors_in(onnx.load(path, load_external_data=False)).values()
    return {t.name: {e.key: e.value for e in t.external_data} for t in tensors if t.external_data}


def listing(folder):
    return sorted(path.name for path in folder.iterdir())
