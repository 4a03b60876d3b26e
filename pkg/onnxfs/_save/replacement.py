"""New values for tensors."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

import numpy as np

from onnxfs._base import dtypes
from onnxfs._base.messages import quote
from onnxfs._format.chunks import Extract
from onnxfs._format.packing import from_array
from onnxfs._format.records import Record
from onnxfs._format.schema import TensorTag
from onnxfs._format.wire import encode_field
from onnxfs._read.arrays import read_arrays
from onnxfs._read.files import Files
from onnxfs._save.computed_source import ComputedSource
from onnxfs.errors import FormatError

COMPUTED = "\0computed"
"""Stands for the results of functions among a save's sources. No location holds a NUL."""


class Replacements:
    """What `replace=` gives. A function is not called until its tensor is written."""

    def __init__(self, files: Files) -> None:
        self.held: dict[Record, memoryview] = {}
        self.deferred: dict[Record, Extract] = {}
        """Ranges of `source`."""
        self.source = ComputedSource(files.model.meter)
        self._files = files

    async def add(self, replace: Mapping[Record, Any], needed_early: Collection[Record]) -> None:
        for record, new in replace.items():
            if not callable(new):
                self.held[record] = encode_replacement(record, new)
            elif record in needed_early or record.type is dtypes.STRING or not record.nbytes:
                # The layout needs the length of strings, and an empty tensor is never read.
                self.held[record] = await self._apply(new, record)
            else:
                offset = self.source.add(record.nbytes, partial(self._apply, new, record))
                self.deferred[record] = Extract(COMPUTED, offset, record.nbytes)

    async def _apply(self, function: Callable[[Any], Any], record: Record) -> memoryview:
        (old,) = await read_arrays(self._files, [record])
        try:
            new = function(old)
        except Exception as error:
            error.add_note(f"Raised by the function that replaces tensor {quote(record.name)}.")
            raise
        return encode_replacement(record, new)


def encode_replacement(record: Record, values: Any) -> memoryview:
    """`values` in `raw_data`'s layout, or as whole `string_data` fields.

    Type and shape have to match: the graph around the tensor was built for them.
    """
    array = np.asarray(values)
    dtype = "string" if array.dtype.kind in "OSTU" else array.dtype.name
    if values is None or (dtype, array.shape) != (record.type.name, record.shape):
        found = "None" if values is None else f"{dtype} of shape {array.shape}"
        raise FormatError(
            f"Tensor {quote(record.name)} is {record.type.name} of shape {record.shape}, but its "
            f"replacement is {found}. Convert it with astype or reshape. "
            "To change the graph too, edit the result of to_ir() or to_onnx() and save that."
        )
    if record.type is not dtypes.STRING:
        return from_array(array, record.type)
    strings = (item if isinstance(item, bytes) else str.encode(item) for item in array.flat)
    return memoryview(b"".join(encode_field(TensorTag.STRING_DATA, item) for item in strings))
