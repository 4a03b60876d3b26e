"""New values for a tensor."""

from __future__ import annotations

from typing import Any

import numpy as np

from onnxfs._base import dtypes
from onnxfs._base.messages import quote
from onnxfs._format.packing import from_array
from onnxfs._format.records import Record
from onnxfs._format.schema import TensorTag
from onnxfs._format.wire import encode_field
from onnxfs.errors import FormatError


def encode_replacement(record: Record, values: Any) -> memoryview:
    """`values` in `raw_data`'s layout, or as whole `string_data` fields.

    Type and shape have to match: the graph around the tensor was built for them.
    """
    array = np.asarray(values)
    dtype = "string" if array.dtype.kind in "OSTU" else array.dtype.name
    if (dtype, array.shape) != (record.type.name, record.shape):
        raise FormatError(
            f"Tensor {quote(record.name)} is {record.type.name} of shape {record.shape}, but its "
            f"replacement is {dtype} of shape {array.shape}. Convert it with astype or reshape. "
            "To change the graph too, edit the result of to_onnx() and save that."
        )
    if record.type is not dtypes.STRING:
        return from_array(array, record.type)
    strings = (item if isinstance(item, bytes) else str.encode(item) for item in array.flat)
    return memoryview(b"".join(encode_field(TensorTag.STRING_DATA, item) for item in strings))
