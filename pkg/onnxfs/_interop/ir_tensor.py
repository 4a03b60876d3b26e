"""A tensor of an opened model, as onnx-ir sees it."""

from __future__ import annotations

from functools import partial
from typing import Any

import onnx_ir as ir

from onnxfs._base.driver import run, run_async
from onnxfs._base.memory import Array
from onnxfs._format.chunks import values_of
from onnxfs._format.records import Record
from onnxfs._read.arrays import read_arrays, read_raw
from onnxfs._read.files import Files
from onnxfs._read.reader import confirmed_sources
from onnxfs._save.write import write_file


class StoredTensor(ir.LazyTensor):
    """Reads from the model's pinned files each time that it is asked, and keeps nothing.

    It is no `ExternalTensor`, which would go back to a path, and find whatever is there by then.
    """

    __slots__ = ("files", "record")

    def __init__(self, files: Files, record: Record, like: ir.TensorProtocol) -> None:
        """`like` gives the name and the descriptions."""
        super().__init__(
            partial(_load, files, record),
            like.dtype,
            ir.Shape(record.shape, frozen=True),
            name=like.name,
            doc_string=like.doc_string,
            metadata_props=dict(like.metadata_props),
        )
        self.files = files
        self.record = record

    def __repr__(self) -> str:
        return f"StoredTensor<{self.dtype},{self.shape}>(name={self.name!r})"

    async def numpy_async(self) -> Array:
        """`numpy`, to be awaited."""
        (array,) = await run_async(read_arrays(self.files, [self.record]))
        return array

    def tobytes(self) -> bytes:
        return bytes(run(read_raw(self.files, self.record), "numpy_async"))

    def tofile(self, file: Any) -> None:
        """Write the values a block at a time."""
        run(self._write(file), "onnxfs.save_async")

    async def _write(self, file: Any) -> None:
        with self.files.model.meter.task(self.record.stored_size):
            sources = await confirmed_sources(self.files, [self.record])
            await write_file(sources, [values_of(self.record)], _FileSink(file))


def _load(files: Files, record: Record) -> ir.TensorProtocol:
    (array,) = run(read_arrays(files, [record]), "numpy_async")
    return ir.Tensor(array, ir.DataType(record.type.code), name=record.name)


class _FileSink:
    block_size = 0
    """As the source prefers."""

    def __init__(self, file: Any) -> None:
        self._file = file

    async def write(self, data: memoryview) -> None:
        while data:
            # An unbuffered file may take only a part. Many file-like objects return no count.
            written = self._file.write(data)
            data = data[len(data) if written is None else written :]

    async def finish(self) -> None:
        pass
