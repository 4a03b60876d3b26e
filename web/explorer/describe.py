"""An opened model, and where it came from, as plain data."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath
from typing import Any

import onnxfs
from explorer import downloads, feeds
from explorer.traffic import Traffic, file_name

_DATA_FILE = re.compile(r".*([._]data(_?\d+)?|\.bin|\.weights?)", re.IGNORECASE)


def models_among(names: Collection[str]) -> list[str]:
    """The .onnx files. A file that comes alone is taken for a model, unless named like data."""
    paths = map(PurePosixPath, sorted(names))
    models = [str(p) for p in paths if p.suffix.lower() == ".onnx" and p.name[:2] != "._"]
    return list(names) if len(names) == 1 and not any(map(_DATA_FILE.fullmatch, names)) else models


def named_tensors(model: onnxfs.Model) -> dict[str, onnxfs.Tensor]:
    """Every tensor, with each Constant under the name that the graph has for it."""
    nodes = {name: model.nodes.producer(name) for name in model.constants}
    names = {f"node[{node.index}].value": name for name, node in nodes.items() if node}
    named = {names.get(key, key): tensor for key, tensor in model.tensors.items()}
    return named | dict(model.constants)


def model(model: onnxfs.Model, traffic: Traffic) -> dict[str, Any]:
    tensors = named_tensors(model)
    # A Constant that lists plain numbers has no range of the file to itself.
    stored = {(tensor.location, tensor.offset, tensor.name) for tensor in model.tensors.values()}
    suggestions = feeds.suggest(model.inputs)
    return {
        "name": file_name(model.source),
        "producer": model.producer,
        "irVersion": model.ir_version,
        "parameters": float(sum(tensor.size for tensor in tensors.values())),
        "files": model.files,
        "fitsOneFile": downloads.fits_one_file(model),
        "opsets": [(domain or "ai.onnx", version) for domain, version in model.opsets.items()],
        "metadata": list(model.metadata.items()),
        "operators": list(model.operators.items()),
        "inputs": [_value(value) | {"feed": suggestions[value.name]} for value in model.inputs],
        "outputs": [_value(value) for value in model.outputs],
        "tensors": [
            _tensor(key, tensor)
            | {"isValue": key in model.initializers or key in model.constants}
            | (
                _place(tensor, traffic)
                if (tensor.location, tensor.offset, tensor.name) in stored
                else {}
            )
            for key, tensor in tensors.items()
        ],
    }


def shape_text(shape: tuple[int | str | None, ...] | None) -> str:
    if shape is None:
        return "any shape"
    sizes = ("?" if size is None else str(size) for size in shape)
    return " \N{MULTIPLICATION SIGN} ".join(sizes) or "scalar"


def _value(value: onnxfs.ValueInfo) -> dict[str, Any]:
    shape = shape_text(value.shape) if value.dtype else ""
    return {"name": value.name, "dtype": value.dtype or value.type, "shape": shape}


def _tensor(key: str, tensor: onnxfs.Tensor) -> dict[str, Any]:
    # Floats, because an integer past 2**53 would reach the page as a BigInt.
    return {
        "key": key,
        "dtype": tensor.dtype,
        "shape": shape_text(tensor.shape),
        "dims": list(map(float, tensor.shape)),
        "size": float(tensor.size),
        "bytes": float(tensor.nbytes),
    }


def _place(tensor: onnxfs.Tensor, traffic: Traffic) -> dict[str, Any]:
    return {"location": tensor.location, "offset": tensor.offset, "place": traffic.place(tensor)}
