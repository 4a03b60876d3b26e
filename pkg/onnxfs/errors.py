"""What can go wrong. Each error is also the builtin that a caller would think to catch."""

import errno
from collections.abc import Mapping
from functools import partial
from typing import Any, Self


class Error(Exception):
    """Base of every error that a model, its files or their host can cause.

    Its text is `description` and then `remedy`. The remedy speaks of this library's arguments, so
    a program with controls of its own words another from `cause` and `details`.
    """

    def __init__(
        self,
        description: str = "",
        *,
        remedy: str = "",
        cause: str | None = None,
        details: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(f"{description} {remedy}" if remedy else description)
        self.description = description
        self.remedy = remedy
        self.cause = cause
        """A short code, such as `missing-data`, or None if the error's class says it all."""
        self.details = dict(details or {})

    def about(self, subject: str) -> Self:
        """A fresh error of the same kind that also names what it happened to."""
        return self.reworded(f"{subject}: {self.description}")

    def reworded(self, description: str | None = None, **changes: Any) -> Self:
        """A fresh error with no traceback, the same in all that is not given."""
        return type(self)(description or self.description, **self._keywords() | changes)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self._keywords()), (self.description,), vars(self)

    def _keywords(self) -> dict[str, Any]:
        return {"remedy": self.remedy, "cause": self.cause, "details": self.details}


class FormatError(Error, ValueError):
    """The bytes are not a valid ONNX model, or a tensor contradicts itself or its file."""


class TruncatedError(FormatError):
    """The model file ends before its last field does."""


class ContainmentError(Error, PermissionError):
    """A tensor's location reaches outside the model's directory."""


class MissingDataError(Error, FileNotFoundError):
    """The model, or a data file that it names, is not there. `filename` is its path or URL."""

    def __init__(self, description: str, *, filename: str | None = None, **keywords: Any) -> None:
        super().__init__(description, **keywords)
        self.errno, self.filename = errno.ENOENT, filename

    @property
    def strerror(self) -> str:  # type: ignore[override]
        return str(self)

    def __str__(self) -> str:
        return str(self.args[0])

    def _keywords(self) -> dict[str, Any]:
        return super()._keywords() | {"filename": self.filename}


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
