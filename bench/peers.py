"""The native peers other than onnx, each at its best, and the physical limits."""

import os
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir
import onnxruntime
import ztensor
from safetensors import safe_open

from bench.work import ROWS, Case, with_onnx

onnxruntime.set_default_logger_severity(3)  # It would warn of each unused weight.

READS = ("list", "one tensor", "slice", "every tensor")


def peers(job: str, case: Case) -> dict[str, Callable[[], Any]]:
    """Those that can do this job on this input."""
    if job == "session":
        return {"onnxruntime": partial(onnxruntime.InferenceSession, case.source)}
    found: dict[str, Callable[[], Any]] = {"onnx": partial(with_onnx, job, case, case.source)}
    if job in READS:
        found["onnx-ir"] = partial(_with_ir, job, case)
        if len(case.files) == 1 and not case.keys:
            found["ztensor"] = partial(_with_ztensor, job, case)
        if case.extras["safetensors"]:
            found["safetensors"] = partial(_with_safetensors, job, case)
    if job == "every tensor" and len(case.files) < 10:
        found["limit"] = partial(_plain_read, case)
    if job == "save":
        found["onnx-ir"] = partial(_save_with_ir, case)
        found["limit"] = lambda: [shutil.copy(file, case.output) for file in case.files]
    return found


def _usable(array: np.ndarray) -> np.ndarray:
    """Aligned, and with every page touched: a mapping that is never read has loaded nothing."""
    array = np.require(array, requirements="AC")
    array.reshape(-1).view(np.uint8)[::4096].sum()
    return array


def _read(job: str, case: Case, names: Any, array_of: Callable[[str], np.ndarray]) -> Any:
    if job == "every tensor":
        return {name: _usable(array_of(name)) for name in names}
    array = array_of(next(iter(names)) if case.keys else case.largest)
    return _usable(array[ROWS] if job == "slice" else array)


def _with_ir(job: str, case: Case) -> Any:
    graph = onnx_ir.load(case.source).graph
    tensors = {name: value.const_value for name, value in graph.initializers.items()}
    if case.keys:
        values = (node.attributes["value"].value for node in graph if node.attributes)
        tensors = {tensor.name: tensor for tensor in values}
    if job == "list":
        return [(tensor.name, tensor.dtype, tensor.shape) for tensor in tensors.values()]
    return _read(job, case, tensors, lambda name: tensors[name].numpy())


def _save_with_ir(case: Case) -> None:
    model = onnx_ir.load(case.source)
    onnx_ir.save(model, f"{case.output}/model.onnx", external_data="model.onnx.data")


def _with_ztensor(job: str, case: Case) -> Any:
    source = ztensor.open(case.source)
    if job == "list":
        return [(tensor.name, tensor.dtype, tensor.shape) for tensor in source.values()]
    return _read(job, case, source.keys(), lambda name: np.from_dlpack(source[name]))


def _with_safetensors(job: str, case: Case) -> Any:
    with safe_open(case.extras["safetensors"], "numpy") as file:
        names = file.keys()
        if job == "list":
            slices = ((name, file.get_slice(name)) for name in names)
            return [(name, part.get_dtype(), part.get_shape()) for name, part in slices]
        if job == "slice":
            return file.get_slice(case.largest)[ROWS]
        if job == "one tensor":
            return file.get_tensor(case.largest)
        return {name: file.get_tensor(name) for name in names}


def _plain_read(case: Case) -> list[np.ndarray]:
    """Each file into one array, half on each of two threads, with no parsing at all."""
    buffers = []
    with ThreadPoolExecutor(1) as pool:
        for path in map(Path, case.files):
            buffers.append(buffer := np.empty(path.stat().st_size, np.uint8))
            half = len(buffer) // 2
            with path.open("rb") as file:
                other = pool.submit(os.preadv, file.fileno(), [buffer[half:]], half)
                os.preadv(file.fileno(), [buffer[:half]], 0)
                other.result()
    return buffers
