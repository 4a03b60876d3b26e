"""`OrtValue` and `IOBinding`."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from onnxfs._api.compat.exceptions import BY_NAME, unavailable
from onnxfs._base import driver, dtypes
from onnxfs._base.dtypes import DataType
from onnxfs._base.memory import Array
from onnxfs._base.messages import quote
from onnxfs._runtime.engine import Resident

__all__ = ["IOBinding", "OrtValue"]


class OrtValue:
    """An array of the caller's, or an output that stays in the runtime until it is looked at."""

    def __init__(self, content: Any) -> None:
        self._content = content

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> OrtValue:
        """It shares the array's memory."""
        _require_cpu(device_type)
        return cls(np.asarray(numpy_obj, order="C"))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: Array, onnx_element_type: int) -> OrtValue:
        return cls(np.asarray(data, order="C").view(_dtype(onnx_element_type)))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: Any,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> OrtValue:
        _require_cpu(device_type)
        return cls(np.zeros(shape, _dtype(element_type)))

    def numpy(self) -> Any:
        """The value's own memory, as natively. So from now on it lives in Python."""
        if isinstance(self._content, Resident):
            self._content = driver.run(self._content.read(), "Session.run_async")
        return self._content

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.numpy(), dtype, copy=copy)

    def update_inplace(self, data: Any) -> None:
        target, source = self.numpy(), np.asarray(data)
        if (source.dtype, source.size) != (target.dtype, target.size):
            raise RuntimeError(f"This value takes {target.size} elements of {target.dtype}.")
        target[...] = source.reshape(target.shape)

    def data_ptr(self) -> int:
        return int(self.numpy().ctypes.data)

    def shape(self) -> list[int]:
        return list(self._describe()[1])

    def data_type(self) -> str:
        return f"tensor({self._describe()[0].onnx_name})"

    def element_type(self) -> int:
        return self._describe()[0].code

    def tensor_size_in_bytes(self) -> int:
        type_, shape = self._describe()
        return type_.packed_size(prod(shape))

    def device_name(self) -> str:
        return "cpu"

    def has_value(self) -> bool:
        return True

    def is_tensor(self) -> bool:
        return isinstance(self._content, (Resident, np.ndarray))

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return False

    def _describe(self) -> tuple[DataType, tuple[int, ...]]:
        if isinstance(self._content, Resident):
            return self._content.describe()
        return dtypes.BY_NAME.get(self._content.dtype.name, dtypes.STRING), self._content.shape


class IOBinding:
    """Inputs and outputs for `InferenceSession.run_with_iobinding`."""

    def __init__(self, session: Any) -> None:
        self._inputs: dict[str, OrtValue] = {}
        self._targets: dict[str, OrtValue | None] = {}
        """Where each output goes. None leaves it in the runtime."""
        self._results: dict[str, OrtValue] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        self._inputs[name] = OrtValue.ortvalue_from_numpy(arr_on_cpu)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        _require_cpu(device_type)
        self._inputs[name] = _value_at(buffer_ptr, element_type, shape)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._targets[name] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        _require_cpu(device_type)
        if buffer_ptr is None:
            self._targets[name] = None
        elif element_type is None or shape is None:
            raise ValueError("An output that has a buffer_ptr needs its element_type and shape.")
        else:
            self._targets[name] = _value_at(buffer_ptr, element_type, shape)

    def get_outputs(self) -> list[OrtValue]:
        values = (target or self._results.get(name) for name, target in self._targets.items())
        return list(filter(None, values))

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [value.numpy().copy() for value in self.get_outputs()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._targets.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """The CPU has nothing to wait for."""

    def synchronize_outputs(self) -> None:
        """The CPU has nothing to wait for."""

    def _deliver(self, results: list[OrtValue]) -> None:
        for (name, target), result in zip(self._targets.items(), results, strict=True):
            if target is None:
                self._results[name] = result
                continue
            gives, takes = (f"{each.data_type()} {each.shape()}" for each in (result, target))
            if gives != takes:
                message = f"Output {quote(name)} is a {gives}, and is bound to a {takes}."
                raise BY_NAME["InvalidArgument"](message)
            target.update_inplace(result)


def _value_at(address: int, element_type: Any, shape: Sequence[int]) -> OrtValue:
    dtype = _dtype(element_type)
    memory = (ctypes.c_char * (prod(shape) * dtype.itemsize)).from_address(address)
    return OrtValue(np.frombuffer(memoryview(memory), dtype).reshape(shape))


def _dtype(element_type: Any) -> np.dtype[Any]:
    """From numpy's name for a type, or ONNX's number."""
    if isinstance(element_type, int):
        return dtypes.to_numpy(dtypes.from_code(element_type))
    dtype: np.dtype[Any] = np.dtype(element_type)
    return dtype


def _require_cpu(device_type: str) -> None:
    if device_type.lower() != "cpu":
        raise unavailable(f"device {quote(device_type)}")
