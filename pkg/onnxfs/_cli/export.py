"""The `get` command, and the writing of arrays in numpy's file formats."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import IO
from zipfile import ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy

from onnxfs import Model
from onnxfs._cli import safetensors
from onnxfs._cli.models import opened, refuse_own_file, select, written
from onnxfs._cli.parts import Part, read_parts
from onnxfs._cli.terminal import Bar, Report, UsageError, complain
from onnxfs._display.wording import byte_size
from onnxfs._io.disk.writing import replacing


def get(arguments: Namespace, bar: Bar) -> Report:
    if arguments.output == "-" and arguments.json:
        raise UsageError("--json and `-o -` both want standard output. Drop one.")
    with opened(arguments, bar) as model:
        refuse_own_file(model, arguments)
        tensors = select(model, arguments.names) if arguments.names else dict(model.initializers)
        if arguments.constants:
            tensors = {**tensors, **{k: t for k, t in model.constants.items() if k not in tensors}}
        parts = [Part.of(key, tensor, arguments.index) for key, tensor in tensors.items()]
        bar.begin(sum(part.nbytes for part in parts))
        export(model, parts, arguments.output)
        if not (arguments.names or arguments.constants):
            _note_constants(model)
    return written([] if arguments.output == "-" else [arguments.output])


def check_format(path: str, count: int) -> None:
    """Raise unless `path` names a format that holds so many arrays."""
    if path.endswith((".npz", ".safetensors")):
        return
    if path != "-" and not path.endswith(".npy"):
        raise UsageError(f"{path!r} ends in neither .npy, .npz nor .safetensors.")
    if count != 1:
        raise UsageError(f"A .npy file holds one tensor, not {count:,}. Name one, or use .npz.")


def export(model: Model, parts: list[Part], path: str) -> None:
    check_format(path, len(parts))
    if path.endswith(".safetensors"):
        with _replacing(path) as file:
            safetensors.write(file, model, parts)
    elif path.endswith(".npz"):
        with _replacing(path) as file, ZipFile(file, "w") as archive:
            for part, blocks in read_parts(model, parts):
                with archive.open(_member(part.key), "w", force_zip64=True) as member:
                    _write_npy(member, part, blocks)
    elif path != "-":
        with _replacing(path) as file:
            _write_npy(file, parts[0], parts[0].blocks)
    elif sys.stdout.isatty():
        raise UsageError("A .npy file is binary. Redirect the output, or give -o a file name.")
    else:
        _write_npy(sys.stdout.buffer, parts[0], parts[0].blocks)


def _note_constants(model: Model) -> None:
    left, taken = (
        sum(t.nbytes for t in ts.values()) for ts in (model.constants, model.initializers)
    )
    if left > taken:
        complain(f"note: {byte_size(left)} more is in Constant nodes. Add --constants for that.")


def _write_npy(file: IO[bytes], part: Part, blocks: Iterable[np.ndarray]) -> None:
    if part.dtype == "string":  # The longest sets the width of all, in the header.
        blocks = [np.concatenate([block.ravel() for block in blocks])]
    for number, block in enumerate(blocks):
        values = _portable(part, block)
        if not number:
            header = npy.header_data_from_array_1_0(values) | {"shape": part.shape}
            npy.write_array_header_1_0(file, header)
            if values.dtype != block.dtype and not block.dtype.hasobject:
                complain(f"note: .npy has no {block.dtype}, so {part.key!r} is {values.dtype}.")
        file.write(values.view(np.uint8).data)


def _portable(part: Part, block: np.ndarray) -> np.ndarray:
    """The same values, flat, in a type that `np.load` reads without pickle or ml_dtypes."""
    flat = block.ravel()
    if flat.dtype.hasobject:
        return _strings(part, flat.tolist())
    if flat.dtype.type.__module__ == "numpy":
        return flat
    if "float" in flat.dtype.name:
        return flat.astype(np.float32)
    return flat.astype(np.uint8 if flat.dtype.name.startswith("u") else np.int8)


def _strings(part: Part, strings: list[str]) -> np.ndarray:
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
