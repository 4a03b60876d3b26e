"""Generate the demo's model: a small image classifier whose weights are worth looking at.

Nothing is trained. Gabor filters find edges, a cosine basis summarises them, and two dense
layers (one quantized, one in half precision) give ten scores.
"""

from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

SIDE, FILTERS, FEATURES, HIDDEN, CLASSES = 32, 16, 128, 256, 10
POOLED = FILTERS * (SIDE // 4) ** 2


def gabor_filters(count: int, size: int) -> NDArray[np.floating]:
    y, x = np.meshgrid(*[np.linspace(-1, 1, size)] * 2, indexing="ij")
    angle = np.linspace(0, np.pi, count, endpoint=False).reshape(count, 1, 1, 1)
    along = x * np.cos(angle) + y * np.sin(angle)
    return np.exp(-2.5 * (x**2 + y**2)) * np.sin(2 * np.pi * along) / size


def cosine_basis(rows: int, columns: int) -> NDArray[np.floating]:
    phase = np.outer(np.arange(rows) + 0.5, np.arange(columns))
    return np.sqrt(2 / rows) * np.cos(np.pi * phase / rows)


def ripples(rows: int, columns: int) -> NDArray[np.floating]:
    """Two interfering circular waves, between -1 and 1."""
    y, x = np.ogrid[:rows, :columns]
    waves = [np.cos(np.hypot(y - rows / 2, x - columns * at) / 3) for at in (0.35, 0.65)]
    return np.mean(waves, axis=0)


def weights() -> dict[str, NDArray[np.generic]]:
    random = np.random.default_rng(0)
    return {
        "edges.weight": gabor_filters(FILTERS, 11).astype(np.float32),
        "edges.bias": np.linspace(-0.1, 0.1, FILTERS, dtype=np.float32),
        "flatten.shape": np.array([-1, POOLED], dtype=np.int64),
        "spectrum.weight": cosine_basis(POOLED, FEATURES).astype(np.float32),
        "hidden.weight_quantized": np.round(127 * ripples(FEATURES, HIDDEN)).astype(np.int8),
        "hidden.weight_scale": np.array(1 / 512, dtype=np.float32),
        "head.weight": random.laplace(0, 0.05, (HIDDEN, CLASSES)).astype(np.float16),
        "head.bias": random.normal(0, 0.1, CLASSES).astype(np.float32),
    }


def sample_model() -> onnx.ModelProto:
    node = helper.make_node
    nodes = [
        node("Conv", ["image", "edges.weight", "edges.bias"], ["edges"], pads=[5] * 4),
        node("Relu", ["edges"], ["active"]),
        node("MaxPool", ["active"], ["pooled"], kernel_shape=[4, 4], strides=[4, 4]),
        node("Reshape", ["pooled", "flatten.shape"], ["flat"]),
        node("MatMul", ["flat", "spectrum.weight"], ["spectrum"]),
        node("DequantizeLinear", ["hidden.weight_quantized", "hidden.weight_scale"], ["mixing"]),
        node("MatMul", ["spectrum", "mixing"], ["mixed"]),
        node("Tanh", ["mixed"], ["hidden"]),
        node("Cast", ["head.weight"], ["head"], to=TensorProto.FLOAT),
        node("Gemm", ["hidden", "head", "head.bias"], ["logits"]),
        node("Softmax", ["logits"], ["scores"]),
    ]
    graph = helper.make_graph(
        nodes,
        "sample",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 1, SIDE, SIDE])],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["batch", CLASSES])],
        [numpy_helper.from_array(array, name) for name, array in weights().items()],
    )
    model = helper.make_model(
        graph, producer_name="onnxfs", ir_version=10, opset_imports=[helper.make_opsetid("", 21)]
    )
    helper.set_model_props(model, {"description": "An untrained image classifier"})
    onnx.checker.check_model(model, full_check=True)
    return model


def save_sample_model(directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    path = directory / "sample.onnx"
    onnx.save(sample_model(), path, save_as_external_data=True, location="sample.onnx.data")
