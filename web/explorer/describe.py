"""An opened model, and where it came from, as plain data."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath
from typing import Any

import onnxfs
from explorer import feeds
from explorer.traffic import Traffic, file_name

_SECRETS = re.compile(r"[?#].*|(?<=://)[^/?#]*@", re.DOTALL)


def shareable(address: str) -> str:
    """The address without its query, fragment and login, any of which may grant access."""
    return _SECRETS.sub("", address.strip())


def models_among(names: Collection[str]) -> list[str]:
    """The .onnx files. A file that comes alone is taken for a model whatever its name."""
    paths = map(PurePosixPath, sorted(names))
    models = [str(p) for p in paths if p.suffix.lower() == ".onnx" and p.name[:2] != "._"]
    return list(names) if len(names) == 1 else models


def model(model: onnxfs.Model, traffic: Traffic) -> dict[str, Any]:
    weights = model.initializers.values()
    return {
        "name": file_name(model.source),
        "producer": model.producer,
        "irVersion": model.ir_version,
        "parameters": float(sum(tensor.size for tensor in weights)),
        "opsets": [(domain or "ai.onnx", version) for domain, version in model.opsets.items()],
        "metadata": list(model.metadata.items()),
        "operators": list(model.operators.items()),
        "inputs": [_value(value) | {"feed": feeds.suggest(value)} for value in model.inputs],
        "outputs": [_value(value) for value in model.outputs],
        "tensors": [_tensor(key, tensor, traffic) for key, tensor in model.tensors.items()],
    }


def shape_text(shape: tuple[int | str | None, ...] | None) -> str:
    if shape is None:
        return "any shape"
    sizes = ("?" if size is None else str(size) for size in shape)
    return " \N{MULTIPLICATION SIGN} ".join(sizes) or "scalar"


def _value(value: onnxfs.ValueInfo) -> dict[str, Any]:
    shape = shape_text(value.shape) if value.dtype else ""
    return {"name": value.name, "dtype": value.dtype or value.type, "shape": shape}


def _tensor(key: str, tensor: onnxfs.Tensor, traffic: Traffic) -> dict[str, Any]:
    # Floats, because an integer past 2**53 would reach the page as a BigInt.
    return {
        "key": key,
        "dtype": tensor.dtype,
        "shape": shape_text(tensor.shape),
        "size": float(tensor.size),
        "bytes": float(tensor.nbytes),
        "location": tensor.location,
        "offset": tensor.offset,
        "place": traffic.place(tensor),
    }
