"""The models that are timed. Generated ones are built once, under build/bench."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import save_file

import onnxfs
from tests.support.public_files import LAYOUTS, REAL_MODELS, RealModel

FOLDER = Path(__file__).parents[1] / "build" / "bench"
HUGE = "5 GB, sharded"

_random = np.random.default_rng(0)


def _weights(count: int, *shape: int) -> list[TensorProto]:
    values = _random.standard_normal(shape, np.float32)
    return [numpy_helper.from_array(values, f"layer.{index}.weight") for index in range(count)]


def _model(tensors: list[TensorProto], nodes: list[onnx.NodeProto]) -> onnx.ModelProto:
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in "xy")
    nodes = [*nodes, helper.make_node("Relu", ["x"], ["y"])]
    graph = helper.make_graph(nodes, "bench", [x], [y], tensors)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)


def _tiny(path: Path) -> None:
    onnx.save(_model(_weights(2, 10, 10), []), path)


def _small_tensors(count: int, path: Path) -> None:
    model = _model(_weights(count, 16, 32), [])
    onnx.save(model, path, save_as_external_data=True, location="model.onnx.data")


def _mid_sized(path: Path) -> None:
    rows = _random.integers(16, 256, 600)
    values = (_random.standard_normal((count, 256), np.float32) for count in rows)
    tensors = [numpy_helper.from_array(array, f"w{index}") for index, array in enumerate(values)]
    onnx.save(_model(tensors, []), path)


def _files(count: int, path: Path, columns: int = 32) -> None:
    model = _model(_weights(count, 16, columns), [])
    onnx.save(
        model, path, save_as_external_data=True, all_tensors_to_one_file=False, size_threshold=0
    )


def _nodes(count: int, path: Path) -> None:
    names = ["x", *(f"/block.{index}/Relu_output_0" for index in range(count))]
    nodes = [helper.make_node("Relu", [names[i]], [names[i + 1]], f"n{i}") for i in range(count)]
    onnx.save(_model(_weights(2, 10, 10), nodes), path)


def _constants(path: Path) -> None:
    nodes = [helper.make_node("Constant", [], [t.name], value=t) for t in _weights(100, 512, 512)]
    onnx.save(_model([], nodes), path)


def _typed(path: Path) -> None:
    floats = _random.standard_normal(1 << 17, np.float32)
    bytes_ = _random.integers(-128, 128, 1 << 17).astype(np.int8)
    kinds = [(TensorProto.FLOAT, floats), (TensorProto.INT8, bytes_)] * 20
    tensors = [helper.make_tensor(f"w{i}", t, [512, 256], v) for i, (t, v) in enumerate(kinds)]
    onnx.save(_model(tensors, []), path)


def _four_bit(path: Path) -> None:
    values = _random.integers(-8, 8, (1024, 1024)).astype(ml_dtypes.int4)
    onnx.save(_model([numpy_helper.from_array(values, f"w{i}") for i in range(100)], []), path)


def _huge(path: Path) -> None:
    block = _random.integers(0, 256, 50_000_000, np.uint8).tobytes()
    tensors = []
    for index in range(100):
        shard = path.with_name(f"shard-{index // 25}.data")
        with shard.open("ab") as file:
            file.write(block)
        tensor = TensorProto(name=f"w{index}", data_type=TensorProto.INT32, dims=[3125, 4000])
        tensor.data_location = TensorProto.EXTERNAL
        entries = {"location": shard.name, "offset": index % 25 * len(block), "length": len(block)}
        for key, value in entries.items():
            tensor.external_data.add(key=key, value=str(value))
        tensors.append(tensor)
    onnx.save(_model(tensors, []), path)


GENERATED: dict[str, Callable[[Path], None]] = {
    "1 kB": _tiny,
    "2,000 tensors": partial(_small_tensors, 2000),
    "20,000 tensors": partial(_small_tensors, 20_000),
    "600 mid-sized": _mid_sized,
    "3,000 files of 1 kB": partial(_files, 3000, columns=16),
    "500 files": partial(_files, 500),
    "5,000 files": partial(_files, 5000),
    "10,000 nodes": partial(_nodes, 10_000),
    "100,000 nodes": partial(_nodes, 100_000),
    "Constant nodes": _constants,
    "typed fields": _typed,
    "4-bit": _four_bit,
    HUGE: _huge,
}
_ON_REQUEST = {"200,000 tensors": partial(_small_tensors, 200_000)}
"""Too slow for the peers to be among the inputs of every job."""

REAL = {f"{name}, {layout}": RealModel(name, layout) for name in REAL_MODELS for layout in LAYOUTS}


def path_of(name: str) -> Path:
    if name in REAL:
        return REAL[name].path
    path = _folder(name) / "model.onnx"
    if not path.exists():
        shutil.rmtree(path.parent, ignore_errors=True)
        path.parent.mkdir(parents=True)
        (GENERATED | _ON_REQUEST)[name](path)
    return path


def safetensors_of(name: str) -> Path | None:
    """The same weights in a safetensors file, for the inputs that it can stand for."""
    if name not in (*REAL, "1 kB", "2,000 tensors", "20,000 tensors", "600 mid-sized"):
        return None
    path = _folder(name) / "model.safetensors"
    if not path.exists():
        weights = onnxfs.load_weights(path_of(name))
        path.parent.mkdir(parents=True, exist_ok=True)
        save_file(weights, path)
    return path


def reclaim_memory(size: int) -> None:
    """Before a job on `size` bytes.

    A virtual machine hands idle memory back to its host, and whoever ran first would pay for it.
    """
    np.ones(min(3 * size, 8 << 30), np.uint8)


def _folder(name: str) -> Path:
    return FOLDER / "".join(letter if letter.isalnum() else "-" for letter in name)


if __name__ == "__main__":
    for input_name in (*REAL, *GENERATED):
        path_of(input_name)
        safetensors_of(input_name)
