"""The tensors of an opened model."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from onnxfs._base.driver import run, run_async
from onnxfs._base.memory import Array, aligned_copy
from onnxfs._base.messages import no_such, quote
from onnxfs._format.records import Record
from onnxfs._read.arrays import read_arrays, read_raw, read_selection
from onnxfs._read.files import Files
from onnxfs._read.reader import pin_for_pickling

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from onnxfs._read.blocks import BasicIndex, Blocks
    from onnxfs._read.summary import Summary


class Tensor:
    """A description, and a way to the values. Attributes do no I/O.

    It pickles by reference, so another process can read it from the same version of its file.
    """

    __slots__ = ("_files", "_record")

    def __init__(self, record: Record, files: Files) -> None:
        self._record = record
        self._files = files

    @property
    def name(self) -> str:
        return self._record.name

    @property
    def dtype(self) -> str:
        """The element type, by the name that numpy or ml_dtypes gives it, or `string`."""
        return self._record.type.name

    @property
    def shape(self) -> tuple[int, ...]:
        return self._record.shape

    @property
    def ndim(self) -> int:
        return len(self._record.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._record.count

    @property
    def nbytes(self) -> int:
        """The stored size. Elements of fewer than 8 bits count as packed."""
        return self._record.nbytes

    @property
    def location(self) -> str | None:
        """The data file as the model names it, or None for a tensor in the model file."""
        return self._record.location

    @property
    def offset(self) -> int | None:
        """Where its `nbytes` start in its file. None if they are encoded in a typed field."""
        return self._record.offset if self._record.encoded is None else None

    @property
    def prepacked(self) -> dict[str, list[Tensor]]:
        """ONNX Runtime's packed forms of this weight: each key's buffers, as uint8 tensors."""
        return {
            key: [Tensor(self._record.blob(*blob), self._files) for blob in blobs]
            for key, blobs in self._record.prepacked
        }

    def numpy(self, index: Any = None, *, copy: bool = True) -> Array:
        """The values, or those at a numpy `index`, reading only the bytes that it needs.

        The array is writable, 64-byte aligned and the caller's own. With `copy=False` it is
        read-only, and a view of the mapped file where that can be aligned.

        Raises:
            IndexError: The index does not fit the shape.
            Error: Whatever `Model.read` would raise.
        """
        return run(self._numpy(index, copy=copy), "numpy_async")

    async def numpy_async(self, index: Any = None, *, copy: bool = True) -> Array:
        """`numpy`, to be awaited: the values, or those at a numpy `index`."""
        return await run_async(self._numpy(index, copy=copy))

    def tobytes(self) -> bytes:
        """All the values in `raw_data`'s layout, however they are stored. It needs no ml_dtypes."""
        return bytes(run(read_raw(self._files, self._record), "tobytes_async"))

    async def tobytes_async(self) -> bytes:
        """`tobytes`, to be awaited: the values in `raw_data`'s layout."""
        return bytes(await run_async(read_raw(self._files, self._record)))

    def blocks(self, index: BasicIndex = (), *, size: int | None = None) -> Iterator[Array]:
        """The values in row-major order, a block at a time. Each block is one read.

        A block is some whole rows. Where one row is larger than `size`, it is part of a row, with
        the same number of axes. Integers and strings in a typed field are decoded whole first.

        Args:
            index: Integers and slices that select a part, as in numpy.
            size: The most bytes in a block. By default 1 MiB, or from a URL or Blob 16 MiB.

        Raises:
            IndexError: The index does not fit the shape.
            Error: Whatever `Model.read` would raise.
        """
        return (run(read, "blocks_async") for read in self._blocks(index, size))

    async def blocks_async(
        self, index: BasicIndex = (), *, size: int | None = None
    ) -> AsyncIterator[Array]:
        """`blocks`, for `async for`: the values in row-major order, a block at a time."""
        for read in self._blocks(index, size):
            yield await run_async(read)

    def summary(self, *, bins: int = 64) -> Summary:
        """Statistics, a histogram of `bins` bins and a heat map. Reads each byte once, in blocks.

        Raises:
            UnsupportedError: The values are strings.
            Error: Whatever `Model.read` would raise.
        """
        return run(self._summary(bins), "summary_async")

    async def summary_async(self, *, bins: int = 64) -> Summary:
        """`summary`, to be awaited: statistics, a histogram and a heat map."""
        return await run_async(self._summary(bins))

    def __iter__(self) -> Iterator[Any]:
        """The rows, read a block at a time."""
        row_size = self.size // max(len(self), 1) * self._record.type.alignment
        size = max(row_size, self._files.block_size_of(self._record))
        rows = (row for block in self.blocks(size=size) for row in block)
        return map(aligned_copy, rows) if self.ndim > 1 else rows

    def __getitem__(self, index: Any) -> Array:
        return self.numpy((None,) if index is None else index)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        array = self.numpy()
        return array if dtype is None else array.astype(dtype, copy=False)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("A scalar tensor has no len().")
        return self.shape[0]

    def __bool__(self) -> bool:
        return True

    def __reduce__(self) -> tuple[Any, ...]:
        run(pin_for_pickling(self._files, [self._record]), "numpy_async")
        return Tensor, (self._record, self._files.only(self._record))

    def __repr__(self) -> str:
        place = "" if self.location is None else f" in {quote(self.location)}"
        return f"<onnxfs.Tensor {quote(self.name)} {self.dtype}{list(self.shape)}{place}>"

    def _repr_html_(self) -> str:
        from onnxfs._display.notebook import tensor_html

        return tensor_html(self)

    async def _numpy(self, index: Any, *, copy: bool) -> Array:
        if index is None:
            return (await read_arrays(self._files, [self._record], copy=copy))[0]
        selected: Array = await read_selection(self._files, self._record, index, copy=copy)
        return selected

    def _blocks(self, index: BasicIndex, size: int | None) -> Blocks:
        from onnxfs._read.blocks import Blocks

        return Blocks(self._files, self._record, index, size)

    async def _summary(self, bins: int) -> Summary:
        from onnxfs._read.summary import summarize

        return await summarize(self._files, self._record, bins)


class Tensors(Mapping[str, Tensor]):
    """A read-only mapping that suggests the key you meant."""

    def __init__(self, tensors: dict[str, Tensor]) -> None:
        self._tensors = tensors

    @classmethod
    def of(cls, records: Mapping[str, Record], files: Files) -> Tensors:
        return cls({key: Tensor(record, files) for key, record in records.items()})

    def __getitem__(self, key: str) -> Tensor:
        if (tensor := self._tensors.get(key)) is None:
            raise no_such("tensor", key, self._tensors)
        return tensor

    def get(self, key: str, default: Any = None) -> Any:
        return self._tensors.get(key, default)

    def __contains__(self, key: object) -> bool:
        return key in self._tensors

    def __iter__(self) -> Iterator[str]:
        return iter(self._tensors)

    def __len__(self) -> int:
        return len(self._tensors)

    def __repr__(self) -> str:
        return repr(self._tensors)

    def _ipython_key_completions_(self) -> list[str]:
        return list(self._tensors)
