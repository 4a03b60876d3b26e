"""Goes through one tensor a block at a time, so that its size does not matter."""

from __future__ import annotations

from collections.abc import Callable

from onnxfs._format.packing import to_array
from onnxfs._format.records import Record
from onnxfs._plans.files import Files
from onnxfs._plans.read import read_arrays
from onnxfs._vocabulary.memory import Array, allocate
from onnxfs._vocabulary.steps import Pause, Plan

_BLOCK = 1 << 18
"""Elements. A multiple of 8, so that every block of a packed type starts on a byte."""


def read_blocks(files: Files, record: Record, take: Callable[[Array], object]) -> Plan[None]:
    """Hand `take` the flattened values in order. Each block is valid only during its call."""
    (group,) = files.group([record])
    with files.model.meter.task():
        if record.encoded is not None or not record.count:
            # A typed field cannot be entered in the middle.
            (whole,) = yield from read_arrays(files, group, copy=True)
            for first in range(0, whole.size, _BLOCK):
                take(whole.reshape(-1)[first : first + _BLOCK])
                yield Pause(0)
            return
        type_, span = record.type, (record.offset, record.offset + record.nbytes)
        files.model.meter.expect(record.nbytes)
        buffer = allocate(type_.packed_size(min(_BLOCK, record.count)))
        was_pinned = files.is_pinned(record)
        source = yield from files.source(group, span)
        try:
            if was_pinned:  # Otherwise pinning has already asked for the span.
                yield from source.expect(*span)
            for first in range(0, record.count, _BLOCK):
                count = min(_BLOCK, record.count - first)
                raw = buffer[: type_.packed_size(count)]
                yield from source.read([(record.offset + type_.packed_size(first), raw)])
                take(to_array(raw, type_, (count,)))
                yield Pause(0)  # Lets a cancellation in.
        finally:
            source.settle()
        yield from files.vouch()
