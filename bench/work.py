"""Each job, as onnxfs and onnx do it. This module also runs in Pyodide."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import onnxfs

ROWS = slice(2, 8)


@dataclass
class Case:
    """One input, with what the contenders need to know about it."""

    source: str
    files: list[str]
    """The model file and then its data files, as paths or URLs."""
    keys: list[str] | None
    """What "every tensor" means, when it is not the initializers."""
    largest: str
    output: str = ""
    """A fresh folder to save into."""
    extras: dict[str, Any] = field(default_factory=dict)


Call = Callable[..., Awaitable[Any]]


async def _list(case: Case, call: Call) -> Any:
    model = await call(onnxfs, "open", case.source)
    tensors = model.tensors if case.keys else model.initializers
    return [(tensor.name, tensor.dtype, tensor.shape) for tensor in tensors.values()]


async def _one(case: Case, call: Call, index: Any = None) -> Any:
    model = await call(onnxfs, "open", case.source)
    tensor = (model.tensors if case.keys else model.initializers)[case.largest]
    return await call(tensor, "numpy", index)


async def _slice(case: Case, call: Call) -> Any:
    return await _one(case, call, ROWS)


async def _every(case: Case, call: Call) -> Any:
    if not case.keys:
        return await call(onnxfs, "load_weights", case.source)
    return await call(await call(onnxfs, "open", case.source), "read", case.keys)


async def _save(case: Case, call: Call) -> Any:
    model = await call(onnxfs, "open", case.source)
    return await call(onnxfs, "save", model, f"{case.output}/model.onnx")


def _method(name: str) -> Callable[[Case, Call], Awaitable[Any]]:
    async def job(case: Case, call: Call) -> Any:
        return await call(await call(onnxfs, "open", case.source), name)

    return job


JOBS: dict[str, Callable[[Case, Call], Awaitable[Any]]] = {
    "list": _list,
    "one tensor": _one,
    "slice": _slice,
    "every tensor": _every,
    "to_onnx": _method("to_onnx"),
    "verify": _method("verify"),
    "save": _save,
    "session": _method("session"),
}
"""Written once, for both forms of the API. Each starts from the path or URL."""


async def blocking(owner: Any, name: str, *args: Any) -> Any:
    return getattr(owner, name)(*args)


async def awaiting(owner: Any, name: str, *args: Any) -> Any:
    return await getattr(owner, f"{name}_async")(*args)


async def time_listing(url: str) -> dict[str, float]:
    started = perf_counter()
    with await onnxfs.open_async(url) as model:
        return {"seconds": perf_counter() - started, **model.stats._asdict()}


def with_onnx(job: str, case: Case, path: str) -> Any:
    """The quickest way that onnx has, given the model on a file system."""
    import onnx

    if job == "verify":
        return onnx.checker.check_model(path)
    needs_all = job in ("every tensor", "to_onnx", "save")
    model = onnx.load(path, load_external_data=needs_all)
    if job == "save":
        destination = f"{case.output}/model.onnx"
        return onnx.save(model, destination, save_as_external_data=True, convert_attribute=True)
    return model if job == "to_onnx" else from_proto(job, case, model, path.rpartition("/")[0])


def from_proto(job: str, case: Case, model: Any, folder: str) -> Any:
    from onnx.numpy_helper import to_array

    tensors = model.graph.initializer
    if case.keys:
        tensors = [node.attribute[0].t for node in model.graph.node if node.attribute]
    if job == "list":
        return [(tensor.name, tensor.data_type, tuple(tensor.dims)) for tensor in tensors]
    if job == "every tensor":
        return {tensor.name: to_array(tensor) for tensor in tensors}
    tensor = tensors[0] if case.keys else next(t for t in tensors if t.name == case.largest)
    array = to_array(tensor, folder)
    return array[ROWS] if job == "slice" else array


def describe(path: str, locate: Callable[[str], str]) -> Case:
    """`locate` turns a file's name into the path or URL that contenders get."""
    with onnxfs.open(path) as model:
        tensors = model.initializers or model.tensors
        largest = max(tensors, key=lambda key: tensors[key].nbytes)
        keys = None if model.initializers else list(tensors)
        files = [locate(name) for name in ("model.onnx", *model.files)]
    return Case(files[0], files, keys, largest)
