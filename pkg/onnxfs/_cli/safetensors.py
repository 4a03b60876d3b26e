"""Writes a .safetensors file a block at a time. That package's own writer needs every array."""

from __future__ import annotations

import json
from math import prod
from typing import IO

import numpy as np

from onnxfs import Model
from onnxfs._base import dtypes
from onnxfs._cli.parts import Part, read_parts
from onnxfs._cli.terminal import UsageError, complain

_CODES = {
    "bool": "BOOL",
    "bfloat16": "BF16",
    "complex64": "C64",
    "float8_e4m3fn": "F8_E4M3",
    "float8_e5m2": "F8_E5M2",
    **{f"float{bits}": f"F{bits}" for bits in (16, 32, 64)},
    **{f"int{bits}": f"I{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"U{bits}" for bits in (8, 16, 32, 64)},
}
_WIDER = {"float": "float32", "int": "int8", "uint": "uint8"}
_RESERVED = "__metadata__"
_LENGTH_SIZE = 8


def write(file: IO[bytes], model: Model, parts: list[Part]) -> None:
    types = {part.key: _stored_type(part) for part in parts}
    # The format allows no padding, so only this order keeps every array aligned.
    parts = sorted(parts, key=lambda part: -types[part.key].itemsize)
    entries, end = {}, 0
    for part in parts:
        dtype = types[part.key]
        start, end = end, end + prod(part.shape) * dtype.itemsize
        entries[part.key] = {
            "dtype": _CODES[dtype.name],
            "shape": part.shape,
            "data_offsets": (start, end),
        }
    header = json.dumps(entries, separators=(",", ":")).encode()
    header += b" " * (-len(header) % _LENGTH_SIZE)
    file.write(len(header).to_bytes(_LENGTH_SIZE, "little") + header)
    for part, blocks in read_parts(model, parts):
        for block in blocks:
            file.write(block.ravel().astype(types[part.key], copy=False).view(np.uint8).data)


def _stored_type(part: Part) -> np.dtype[np.generic]:
    if part.key == _RESERVED:
        raise UsageError(f"{_RESERVED!r} cannot be a name in a .safetensors file. Use .npz.")
    name = part.dtype
    if name not in _CODES:
        wider = [wide for kind, wide in _WIDER.items() if name.startswith(kind)]
        if not wider:
            raise UsageError(f".safetensors cannot hold {part.key!r}, which is {name}. Use .npz.")
        complain(f"note: .safetensors has no {name}, so {part.key!r} is {wider[0]}.")
        name = wider[0]
    return dtypes.to_numpy(dtypes.BY_NAME[name])
