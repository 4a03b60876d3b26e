"""Writes tensors in numpy's file formats, holding only a block of them at a time."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from math import prod
from typing import IO, TypeAlias
from zipfile import ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy

from onnxfs import Error, Model, Tensor
from onnxfs._cli.terminal import Bar, UsageError, complain
from onnxfs._io.disk.writing import replacing

Index: TypeAlias = tuple[int | slice, ...]

_BLOCK = 16 << 20
"""Bytes. Each block of a remote tensor costs a round trip."""


class _Part:
    """What an index selects of a tensor."""

    def __init__(self, key: str, tensor: Tensor, index: Index) -> None:
        self.key = key
        try:
            self.blocks = tensor.blocks(index, size=_BLOCK)
        except (IndexError, ValueError) as error:
            if isinstance(error, Error):
                raise
            raise UsageError(f"--index does not fit {key!r}, of shape {tensor.shape}.") from None
        terms = index + (slice(None),) * (tensor.ndim - len(index))
        picks = (range(length)[term] for length, term in zip(tensor.shape, terms, strict=True))
        self.shape = tuple(len(axis) for axis in picks if isinstance(axis, range))
        self.nbytes = tensor.nbytes * prod(self.shape) // (tensor.size or 1)
        self.is_small = not index and tensor.nbytes <= _BLOCK


def export(model: Model, tensors: Mapping[str, Tensor], index: Index, path: str, bar: Bar) -> None:
    parts = [_Part(key, tensor, index) for key, tensor in tensors.items()]
    bar.begin(sum(part.nbytes for part in parts))
    if path.endswith(".npz"):
        with _replacing(path) as file, ZipFile(file, "w") as archive:
            for part, blocks in _read(model, parts):
                with archive.open(_member(part.key), "w", force_zip64=True) as member:
                    _write_npy(member, part, blocks)
    elif path != "-" and not path.endswith(".npy"):
        raise UsageError(f"{path!r} ends in neither .npy nor .npz.")
    elif len(parts) != 1:
        raise UsageError(
            f"A .npy file holds one tensor, not {len(parts):,}. Name one, or use .npz."
        )
    elif path != "-":
        with _replacing(path) as file:
            _write_npy(file, parts[0], parts[0].blocks)
    elif sys.stdout.isatty():
        raise UsageError("A .npy file is binary. Redirect the output, or give -o a file name.")
    else:
        _write_npy(sys.stdout.buffer, parts[0], parts[0].blocks)


def _read(model: Model, parts: list[_Part]) -> Iterator[tuple[_Part, Iterable[np.ndarray]]]:
    """Each part with its blocks. Small tensors are read together, which saves requests."""
    for batch in _batches(parts):
        arrays = model.read([part.key for part in batch if part.is_small])
        for part in batch:
            yield part, [arrays.pop(part.key)] if part.is_small else part.blocks


def _batches(parts: list[_Part]) -> Iterator[list[_Part]]:
    batch: list[_Part] = []
    size = 0
    for part in parts:
        if size + part.nbytes > _BLOCK:
            yield batch
            batch, size = [], 0
        batch.append(part)
        size += part.nbytes
    yield batch


def _write_npy(file: IO[bytes], part: _Part, blocks: Iterable[np.ndarray]) -> None:
    for number, block in enumerate(blocks):
        values = _portable(part, block)
        if not number:
            header = npy.header_data_from_array_1_0(values) | {"shape": part.shape}
            npy.write_array_header_1_0(file, header)
            if values.dtype != block.dtype and not block.dtype.hasobject:
                complain(f"note: .npy has no {block.dtype}, so {part.key!r} is {values.dtype}.")
        file.write(values.view(np.uint8).data)


def _portable(part: _Part, block: np.ndarray) -> np.ndarray:
    """The same values, flat, in a type that `np.load` reads without pickle or ml_dtypes."""
    flat = block.ravel()
    if flat.dtype.hasobject:
        return _strings(part, flat.tolist())
    if flat.dtype.type.__module__ == "numpy":
        return flat
    if "float" in flat.dtype.name:
        return flat.astype(np.float32)
    return flat.astype(np.uint8 if flat.dtype.name.startswith("u") else np.int8)


def _strings(part: _Part, strings: list[str]) -> np.ndarray:
    if any(string.endswith("\0") for string in strings):
        raise UsageError(f"{part.key!r} has strings that end in NUL, which .npy would drop.")
    return np.array(strings, str)


def _member(key: str) -> ZipInfo:
    member = ZipInfo(f"{key}.npy")
    if member.filename.encode(errors="replace").decode() != f"{key}.npy":
        raise UsageError(f"{key!r} cannot be a name in a .npz file. Write it to a .npy file.")
    return member


def _replacing(path: str) -> AbstractContextManager[IO[bytes]]:
    if os.path.exists(path) and not os.path.isfile(path):
        raise UsageError(f"{path!r} is not a regular file. Name another output.")
    return replacing(path)
