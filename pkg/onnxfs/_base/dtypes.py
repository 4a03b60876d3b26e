"""ONNX element types."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from onnxfs._base.optional import require
from onnxfs.errors import UnsupportedError

if TYPE_CHECKING:
    import numpy as np


class DataType(NamedTuple):
    """One `TensorProto.DataType`."""

    code: int
    name: str
    """The name that numpy or ml_dtypes gives it."""
    onnx_name: str
    bits: int
    """Zero for strings, and for types newer than this table."""
    field: str
    """The typed field that may hold its values in place of `raw_data`."""

    def packed_size(self, count: int) -> int:
        """Bytes that `count` elements take in `raw_data`."""
        return (count * self.bits + 7) // 8

    @property
    def alignment(self) -> int:
        """The multiple at which an element must start. An unknown type gets the widest."""
        return max(self.bits // 8, 1) if self.bits else 16


_NUMPY_TYPES = (
    DataType(1, "float32", "float", 32, "float_data"),
    DataType(2, "uint8", "uint8", 8, "int32_data"),
    DataType(3, "int8", "int8", 8, "int32_data"),
    DataType(4, "uint16", "uint16", 16, "int32_data"),
    DataType(5, "int16", "int16", 16, "int32_data"),
    DataType(6, "int32", "int32", 32, "int32_data"),
    DataType(7, "int64", "int64", 64, "int64_data"),
    DataType(9, "bool", "bool", 8, "int32_data"),
    DataType(10, "float16", "float16", 16, "int32_data"),
    DataType(11, "float64", "double", 64, "double_data"),
    DataType(12, "uint32", "uint32", 32, "uint64_data"),
    DataType(13, "uint64", "uint64", 64, "uint64_data"),
    DataType(14, "complex64", "complex64", 64, "float_data"),
    DataType(15, "complex128", "complex128", 128, "double_data"),
)
ML_TYPES = (
    DataType(16, "bfloat16", "bfloat16", 16, "int32_data"),
    DataType(17, "float8_e4m3fn", "float8e4m3fn", 8, "int32_data"),
    DataType(18, "float8_e4m3fnuz", "float8e4m3fnuz", 8, "int32_data"),
    DataType(19, "float8_e5m2", "float8e5m2", 8, "int32_data"),
    DataType(20, "float8_e5m2fnuz", "float8e5m2fnuz", 8, "int32_data"),
    DataType(21, "uint4", "uint4", 4, "int32_data"),
    DataType(22, "int4", "int4", 4, "int32_data"),
    DataType(23, "float4_e2m1fn", "float4e2m1", 4, "int32_data"),
    DataType(24, "float8_e8m0fnu", "float8e8m0", 8, "int32_data"),
    DataType(25, "uint2", "uint2", 2, "int32_data"),
    DataType(26, "int2", "int2", 2, "int32_data"),
    DataType(27, "float6_e2m3fn", "float6e2m3", 6, "int32_data"),
    DataType(28, "float6_e3m2fn", "float6e3m2", 6, "int32_data"),
)
STRING = DataType(8, "string", "string", 0, "string_data")
UNDEFINED = DataType(0, "undefined", "undefined", 0, "")

_BY_CODE = {type_.code: type_ for type_ in (*_NUMPY_TYPES, *ML_TYPES, STRING, UNDEFINED)}
BY_NAME = {type_.name: type_ for type_ in _BY_CODE.values()}


def from_code(code: int) -> DataType:
    """The type with this number. One we do not know can still be listed and copied."""
    return _BY_CODE.get(code) or DataType(code, f"unknown({code})", f"unknown({code})", 0, "")


@cache
def to_numpy(type_: DataType) -> np.dtype[Any]:
    """The dtype of this type's arrays. Sub-byte elements take one byte each."""
    import numpy as np

    if type_ == STRING:
        return np.dtype(object)
    if BY_NAME.get(type_.name) in _NUMPY_TYPES:
        return np.dtype(type_.name).newbyteorder("<")
    if type_ in ML_TYPES:
        ml_dtypes = require("ml_dtypes", f"An array of {type_.name}")
        dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, type_.name))
        return dtype
    raise UnsupportedError(
        f"data type {type_.code} is newer than this version of onnxfs. "
        "Upgrade, or take its bytes with tobytes()."
    )
