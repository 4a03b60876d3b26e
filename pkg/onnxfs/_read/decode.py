"""From a tensor's stored bytes to its array."""

from __future__ import annotations

from collections.abc import Iterable

from onnxfs._base import dtypes
from onnxfs._base.arena import Arena
from onnxfs._base.memory import Array
from onnxfs._format.records import Record


def check_types(records: Iterable[Record]) -> None:
    """Find out before reading if an array cannot be made."""
    for type_, record in {record.type: record for record in records}.items():
        with record.blamed():
            dtypes.to_numpy(type_)


def decode_all(stored: dict[Record, memoryview]) -> dict[Record, Array]:
    """The arrays that stored bytes stand for. Each buffer is taken over, or freed at once."""
    from onnxfs._format.packing import to_array

    allocate = Arena(sum(record.count for record in stored if 0 < record.type.bits < 8)).allocate
    return {
        record: _strings(record, stored.pop(record))
        if record.type is dtypes.STRING
        else to_array(to_raw(record, stored.pop(record)), record.type, record.shape, allocate)
        for record in list(stored)
    }


def to_raw(record: Record, stored: memoryview) -> memoryview:
    """The values in `raw_data`'s layout."""
    if record.encoded is None:
        return stored
    from onnxfs._format.typed import decode_numbers

    with record.blamed():
        return decode_numbers(record, stored)


def _strings(record: Record, stored: memoryview) -> Array:
    from onnxfs._format.typed import decode_strings

    with record.blamed():
        return decode_strings(record, bytes(stored))
