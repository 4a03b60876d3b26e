"""Goes through one tensor a block at a time, so that its size does not matter."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from itertools import product
from math import prod
from typing import Any, TypeAlias

from onnxfs._base.driver import Job
from onnxfs._base.memory import Array, aligned_copy, reuse_freed_blocks
from onnxfs._format.records import Record
from onnxfs._read.arrays import read_arrays, read_selection
from onnxfs._read.files import Files

BasicIndex: TypeAlias = int | slice | tuple[int | slice, ...]


class Blocks:
    """What an index selects of a tensor, cut into blocks. Iterating gives the job that reads each.

    A block is a run along one axis, at one position of each axis before it.
    """

    def __init__(self, files: Files, record: Record, index: BasicIndex, size: int | None) -> None:
        files.group([record])
        reuse_freed_blocks()
        if size is None:
            size = files.block_size_of(record)
        elif operator.index(size) < 1:
            raise ValueError(f"size is a number of bytes from 1 up, not {size}.")
        terms = index if isinstance(index, tuple) else (index,)
        if len(terms) > len(record.shape):
            raise IndexError(f"too many indices for a tensor of shape {record.shape}")
        terms += (slice(None),) * (len(record.shape) - len(terms))
        picks = [_positions(term, axis, record.shape[axis]) for axis, term in enumerate(terms)]
        self._files, self._record = files, record
        self._axes = [p if isinstance(p, range) else range(p, p + 1) for p in picks]
        self._is_kept = [isinstance(p, range) for p in picks]
        self._most = max(size // record.type.alignment, 1)
        """Elements in a block."""
        self._whole: Array | None = None

    def __iter__(self) -> Iterator[Job[Array]]:
        axes, shape = self._axes, self._record.shape
        if not (axes and all(axes)):
            yield self._read(axes)
            return
        split, stride = len(axes) - 1, 1
        while split and stride * shape[split] <= self._most:
            stride *= shape[split]
            split -= 1
        # What lies between the picked positions may be read too.
        length = max(self._most // stride // abs(axes[split].step), 1)
        for outer in product(*axes[:split]):
            start = 0
            while run := axes[split][start : start + length]:
                yield self._read([*(range(at, at + 1) for at in outer), run, *axes[split + 1 :]])
                start += length

    async def _read(self, box: list[range]) -> Array:
        files, record = self._files, self._record
        index: Any = (*map(_slice, box), ...)
        block: Array
        if record.encoded is not None:
            # A typed field cannot be entered in the middle, so it is decoded once and kept.
            if self._whole is None:
                (self._whole,) = await read_arrays(files, [record])
            block = aligned_copy(self._whole[index])
        elif run := _as_one_run(box, record.shape):
            # Flattened, even part of a row of 4-bit values is read without the rest of the row.
            block = await read_selection(files, record.flattened(), run)
        else:
            block = await read_selection(files, record, index)
        return block.reshape([len(r) for r, kept in zip(box, self._is_kept, strict=True) if kept])


def _positions(term: Any, axis: int, length: int) -> int | range:
    if isinstance(term, slice):
        return range(length)[term]
    if isinstance(term, bool) or not hasattr(term, "__index__") or getattr(term, "shape", None):
        raise IndexError(f"blocks takes only integers and slices, not {type(term).__name__}")
    if not -length <= operator.index(term) < length:
        raise IndexError(f"index out of bounds for axis {axis} with size {length}")
    return operator.index(term) % length


def _as_one_run(box: list[range], shape: tuple[int, ...]) -> slice | None:
    """The box's place among the flattened values, if they lie together and in order."""
    if not all(picks and picks.step == 1 for picks in box):
        return None
    strides = [prod(shape[axis + 1 :]) for axis in range(len(shape))]
    first, last = (sum(map(operator.mul, strides, (p[end] for p in box))) for end in (0, -1))
    return slice(first, last + 1) if last + 1 - first == prod(map(len, box)) else None


def _slice(positions: range) -> slice:
    if not positions:
        return slice(0, 0)
    return slice(positions.start, None if positions.stop < 0 else positions.stop, positions.step)
