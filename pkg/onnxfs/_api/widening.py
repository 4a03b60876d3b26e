"""`read_widened`."""

from __future__ import annotations

from typing import Any

from onnxfs._base.driver import run, run_async
from onnxfs._base.memory import Array
from onnxfs._format.widening import as_bits, widen
from onnxfs._tensor import Tensor


def read_widened(tensor: Tensor, index: Any = None) -> Array:
    """`tensor.numpy(index)` with numpy alone. It reads the same bytes, and changes no value.

    bfloat16 and the floats of up to 8 bits come as float32, and integers of 2 or 4 bits as int8
    or uint8. Every other type comes as it is.

    Raises:
        IndexError: The index does not fit the shape.
        Error: Whatever `Model.read` would raise.
    """
    return run(_read(tensor, index), "read_widened_async")


async def read_widened_async(tensor: Tensor, index: Any = None) -> Array:
    """`read_widened`, to be awaited: the values in a type that numpy has."""
    return await run_async(_read(tensor, index))


async def _read(tensor: Tensor, index: Any) -> Array:
    bits = await Tensor(as_bits(tensor._record), tensor._files)._numpy(index, copy=True)
    return widen(bits, tensor._record.type)
