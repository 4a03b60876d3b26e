"""How the command line and notebooks put a model's facts into words."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from onnxfs import Model, Tensor, ValueInfo


_UNITS = ("kB", "MB", "GB", "TB", "PB", "EB")


def byte_size(count: int) -> str:
    """Such as `512 B` or `46.9 MB`."""
    if count < 1000:
        return f"{count} B"
    for power, unit in enumerate(_UNITS, start=1):
        if count < 999.95 * 1000**power:
            return f"{count / 1000**power:.1f} {unit}"
    return f"over 999 {_UNITS[-1]}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def number(value: object) -> str:
    """A float to the seven digits of a float32, and anything else as it is."""
    return f"{value:.7g}" if isinstance(value, float) else str(value)


def shape_text(shape: tuple[int | str | None, ...]) -> str:
    return "[" + ", ".join("?" if length is None else str(length) for length in shape) + "]"


def value_type(value: ValueInfo) -> str:
    """Such as `float32[batch, 3]`."""
    if value.dtype is None or not value.type.startswith("tensor"):
        return value.type
    return value.dtype + ("[...]" if value.shape is None else shape_text(value.shape))


def place(tensor: Tensor) -> str:
    return "(inline)" if tensor.location is None else tensor.location


def tensor_cells(tensor: Tensor) -> tuple[str, str, str, str]:
    """Its type, shape, size and place, for a row of a table."""
    return tensor.dtype, shape_text(tensor.shape), byte_size(tensor.nbytes), place(tensor)


def named_tensors(model: Model) -> dict[str, Tensor]:
    """Every tensor, with each Constant under the name that the graph has for it."""
    tensors = model.tensors
    constants = {name: tensor for name, tensor in model.constants.items() if name not in tensors}
    names = {tensor._record: name for name, tensor in constants.items()}
    return {names.get(tensor._record, key): tensor for key, tensor in tensors.items()} | constants


def totals(tensors: Collection[Tensor]) -> str:
    elements = counted(sum(tensor.size for tensor in tensors), "element")
    size = byte_size(sum(tensor.nbytes for tensor in tensors))
    return f"{counted(len(tensors), 'tensor')}, {elements}, {size}"


def overview(model: Model) -> list[tuple[str, str]]:
    """The facts that fit on a line each, for those that the model states."""
    opsets = (f"{domain or 'ai.onnx'} {version}" for domain, version in model.opsets.items())
    facts = {
        "File size": byte_size(model.size),
        "Tensors": totals(model.tensors.values()),
        "Producer": model.producer,
        "IR version": str(model.ir_version),
        "Opsets": ", ".join(opsets),
    }
    return [(label, fact) for label, fact in facts.items() if fact]


def sections(model: Model) -> dict[str, list[tuple[str, ...]]]:
    """The lists that describe a model, as rows under a title. Empty ones are left out."""
    lists: dict[str, list[tuple[str, ...]]] = {
        "Inputs": [(value.name, value_type(value)) for value in model.inputs],
        "Outputs": [(value.name, value_type(value)) for value in model.outputs],
        "Data files": [(path,) for path in model.files],
        "Operators": [(name, f"{count:,}") for name, count in model.operators.items()],
        "Metadata": list(model.metadata.items()),
    }
    return {title: rows for title, rows in lists.items() if rows}


def shorten(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 3] + "..."
