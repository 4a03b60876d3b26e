"""The values of the types that numpy lacks, in a type that it has. Every value is kept exactly."""

from __future__ import annotations

from copy import copy
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from onnxfs._base import dtypes
from onnxfs._base.dtypes import DataType
from onnxfs._base.memory import Array
from onnxfs._format.records import Record


class _Float(NamedTuple):
    """A sign bit, then the exponent, then the mantissa."""

    mantissa_bits: int
    bias: int
    nan: Literal["ieee", "all ones", "negative zero", "none"]


_FLOATS = {
    "float8_e4m3fn": _Float(3, 7, "all ones"),
    "float8_e4m3fnuz": _Float(3, 8, "negative zero"),
    "float8_e5m2": _Float(2, 15, "ieee"),
    "float8_e5m2fnuz": _Float(2, 16, "negative zero"),
    "float6_e2m3fn": _Float(3, 1, "none"),
    "float6_e3m2fn": _Float(2, 3, "none"),
    "float4_e2m1fn": _Float(1, 1, "none"),
}


def as_bits(record: Record) -> Record:
    """The tensor as it is read for `widen`: if numpy lacks its type, as unsigned integers."""
    if record.type not in dtypes.ML_TYPES:
        return record
    bits = copy(record)
    bits.type = record.type._replace(name="uint16" if record.type.bits > 8 else "uint8")
    return bits


def widen(bits: Array, type_: DataType) -> Array:
    """What was read through `as_bits`, as float32, int8 or uint8. Other types pass through."""
    if type_ not in dtypes.ML_TYPES:
        return bits
    if type_.name == "bfloat16":
        wide = np.array(bits, np.uint32)
        wide <<= np.uint32(16)
        return wide.view(np.float32)
    return np.asarray(_values_of(type_)[bits])


@cache
def _values_of(type_: DataType) -> Array:
    """The value of each bit pattern."""
    patterns = np.arange(1 << type_.bits, dtype=np.int32)
    sign = 1 << type_.bits - 1
    if type_.name.startswith("uint"):
        return patterns.astype(np.uint8)
    if type_.name.startswith("int"):
        return ((patterns ^ sign) - sign).astype(np.int8)
    if type_.name == "float8_e8m0fnu":  # An exponent alone.
        return np.append(np.ldexp(1.0, patterns[:-1] - 127), np.nan).astype(np.float32)
    mantissa_bits, bias, nan = _FLOATS[type_.name]
    one = 1 << mantissa_bits
    exponent, mantissa = np.divmod(patterns[:sign], one)
    significand = np.where(exponent, one + mantissa, mantissa).astype(np.float32)
    positive = np.ldexp(significand, np.maximum(exponent, 1) - bias - mantissa_bits)
    if nan == "ieee":
        positive[-one:] = [np.inf] + [np.nan] * (one - 1)
    elif nan == "all ones":
        positive[-1] = np.nan
    values = np.concatenate([positive, -positive])
    if nan == "negative zero":
        values[sign] = np.nan
    return values
