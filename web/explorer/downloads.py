"""Each download is one file, since a browser may rename it, and a model finds its data by name."""

import io
import re
import zipfile
from typing import Any

import js
import numpy as np
from numpy.typing import NDArray
from pyodide.ffi import to_js

import onnxfs

_STEP = 1 << 24
_LARGEST_EMBEDDED = 2_000_000_000
"""Protobuf's limit, less room for the graph."""


def fits_one_file(model: onnxfs.Model) -> bool:
    return sum(tensor.nbytes for tensor in model.tensors.values()) < _LARGEST_EMBEDDED


async def of_model(model: onnxfs.Model, name: str, *, embed: bool) -> dict[str, Any]:
    """The model file or, if it has data files, an archive of a folder that holds them all."""
    stem = _portable(re.sub(r"\.(onnx|zip)$", "", name.strip(), flags=re.IGNORECASE))
    js_blobs = await onnxfs.save_blobs_async(model, f"{stem}.onnx", embed=embed)
    if len(js_blobs) == 1:
        return {"name": f"{stem}.onnx", "blob": js_blobs[f"{stem}.onnx"]}
    members = {f"{stem}/{member}": js_blob for member, js_blob in js_blobs.items()}
    return {"name": f"{stem}.zip", "blob": await _archive(members)}


def of_array(array: NDArray[Any], name: str) -> dict[str, Any]:
    writer = _BlobWriter()
    np.save(writer, array.astype(str) if array.dtype.hasobject else array)
    return {"name": f"{_portable(name)}.npy", "blob": writer.js_blob()}


def _portable(name: str) -> str:
    """A name that no program that unpacks an archive has reason to change."""
    return re.sub(r"[^A-Za-z0-9_.-]+", "_", name)[-100:].strip("._") or "model"


async def _archive(js_blobs: dict[str, Any]) -> Any:
    writer = _BlobWriter()
    with zipfile.ZipFile(writer, "w") as archive:
        for name, js_blob in js_blobs.items():
            entry = zipfile.ZipInfo(name)
            entry.file_size = js_blob.size  # Decides whether the entry needs ZIP64.
            with archive.open(entry, "w") as member:
                for start in range(0, js_blob.size, _STEP):
                    js_bytes = await js_blob.slice(start, start + _STEP).arrayBuffer()
                    member.write(js_bytes.to_bytes())
    return writer.js_blob()


class _BlobWriter(io.RawIOBase):
    """A file whose bytes the browser holds, outside Python's heap."""

    def __init__(self) -> None:
        self._js_parts: list[Any] = []

    def write(self, data: Any) -> int:
        self._js_parts.append(js.Blob.new(to_js([data])))
        return len(data)

    def js_blob(self) -> Any:
        return js.Blob.new(to_js(self._js_parts))
