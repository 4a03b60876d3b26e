"""What can go wrong. Each error is also the builtin that a caller would think to catch."""

import errno
from functools import partial
from typing import Any, Self


class Error(Exception):
    """Base of every error that a model, its files or their host can cause."""

    def about(self, subject: str) -> Self:
        """A fresh error of the same kind that also names what it happened to."""
        return self.reworded(f"{subject}: {self}")

    def reworded(self, message: str) -> Self:
        """A fresh error of the same kind, with no traceback."""
        return type(self)(message)


class FormatError(Error, ValueError):
    """The bytes are not a valid ONNX model, or a tensor contradicts itself or its file."""


class TruncatedError(FormatError):
    """The model file ends before its last field does."""


class ContainmentError(Error, PermissionError):
    """A tensor's location reaches outside the model's directory."""


class MissingDataError(Error, FileNotFoundError):
    """The model, or a data file that it names, is not there. `filename` is its path or URL."""

    def __init__(self, message: str, *, filename: str | None = None) -> None:
        super().__init__(message)
        self.errno, self.filename = errno.ENOENT, filename

    @property
    def strerror(self) -> str:  # type: ignore[override]
        return str(self)

    def reworded(self, message: str) -> Self:
        return type(self)(message, filename=self.filename)

    def __str__(self) -> str:
        return str(self.args[0])

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), filename=self.filename), self.args


class AccessError(Error, OSError):
    """The system refused to open a file. For lack of permission, it is also a `PermissionError`."""


class SourceChangedError(Error, OSError):
    """A file is no longer the one that was opened."""


class TransportError(Error, ConnectionError):
    """A host refused, stalled or sent a reply that cannot be trusted."""


class LimitError(Error, ValueError):
    """The input is past a stated limit of size, count or nesting."""


class UnsupportedError(Error, NotImplementedError):
    """The request is sound, but this runtime or this version cannot carry it out."""


class MissingPackageError(UnsupportedError, ImportError):
    """An optional package is not installed."""


class FeedError(Error, ValueError):
    """A name, type or shape given to a run does not fit the model."""


class EngineError(Error, RuntimeError):
    """ONNX Runtime could not load or run the model."""
