"""Reads many tensors in order, holding only a block of them at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from math import prod
from typing import NamedTuple, TypeAlias

import numpy as np

from onnxfs import Error, Model, Tensor
from onnxfs._cli.terminal import UsageError

Index: TypeAlias = tuple[int | slice, ...]

_BLOCK = 16 << 20
"""Bytes. Each block of a remote tensor costs a round trip."""


class Part(NamedTuple):
    """An array that may be yet to read."""

    key: str
    dtype: str
    shape: tuple[int, ...]
    nbytes: int
    blocks: Iterable[np.ndarray]
    is_small: bool = False
    """Whether it is a whole tensor that fits in one block."""

    @classmethod
    def of(cls, key: str, tensor: Tensor, index: Index = (), most: int | None = None) -> Part:
        """What an index selects of a tensor, in blocks of at `most` so many bytes."""
        size = min(most or _BLOCK, _BLOCK)
        try:
            blocks = tensor.blocks(index, size=size)
        except (IndexError, ValueError) as error:
            if isinstance(error, Error):
                raise
            raise UsageError(f"--index does not fit {key!r}, of shape {tensor.shape}.") from None
        terms = index + (slice(None),) * (tensor.ndim - len(index))
        picks = (range(length)[term] for length, term in zip(tensor.shape, terms, strict=True))
        shape = tuple(len(axis) for axis in picks if isinstance(axis, range))
        nbytes = tensor.nbytes * prod(shape) // (tensor.size or 1)
        return cls(key, tensor.dtype, shape, nbytes, blocks, not index and nbytes <= size)


def read_parts(
    model: Model, parts: list[Part], most: int | None = None
) -> Iterator[tuple[Part, Iterable[np.ndarray]]]:
    """Each part with its blocks. Small tensors are read together, `most` bytes at a time."""
    for batch in _batches(parts, most or _BLOCK):
        arrays = model.read([part.key for part in batch if part.is_small])
        for part in batch:
            yield part, [arrays.pop(part.key)] if part.is_small else part.blocks


def _batches(parts: list[Part], most: int) -> Iterator[list[Part]]:
    batch: list[Part] = []
    size = 0
    for part in parts:
        if size + part.nbytes > most:
            yield batch
            batch, size = [], 0
        batch.append(part)
        size += part.nbytes
    yield batch
