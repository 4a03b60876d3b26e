"""One tensor of an opened model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from onnxfs._format.records import Record
from onnxfs._plans.drivers import blocking, run, twin
from onnxfs._plans.files import Files
from onnxfs._plans.read import read_arrays, read_raw, read_selection
from onnxfs._vocabulary.errors import quote
from onnxfs._vocabulary.memory import Array
from onnxfs._vocabulary.steps import Plan

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from onnxfs._api.summary import Summary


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

    @blocking
    def numpy(self, index: Any = None, *, copy: bool = True) -> Plan[Array]:
        """The values, or those at a numpy `index`, reading only the bytes that it needs.

        The array is writable, 64-byte aligned and the caller's own. With `copy=False` it is
        read-only, and a view of the mapped file where that can be aligned.
        """
        if index is None:
            return (yield from read_arrays(self._files, [self._record], copy=copy))[0]
        selected: Array = yield from read_selection(self._files, self._record, index, copy=copy)
        return selected

    numpy_async = twin(numpy)

    @blocking
    def tobytes(self) -> Plan[bytes]:
        """The values in `raw_data`'s layout, however they are stored."""
        return bytes((yield from read_raw(self._files, self._record)))

    tobytes_async = twin(tobytes)

    @blocking
    def summary(self, *, bins: int = 64) -> Plan[Summary]:
        """Statistics, a histogram and a heat map. Reads each byte once, a block at a time."""
        from onnxfs._api.summary import summarize

        return summarize(self._files, self._record, bins)

    summary_async = twin(summary)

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
        run(self._files.pin_remote([self._record]), "numpy_async")
        return Tensor, (self._record, self._files.only(self._record))

    def __repr__(self) -> str:
        place = "" if self.location is None else f" in {quote(self.location)}"
        return f"<onnxfs.Tensor {quote(self.name)} {self.dtype}{list(self.shape)}{place}>"

    def _repr_html_(self) -> str:
        from onnxfs._fronts.notebook import tensor_html

        return tensor_html(self)
