"""onnxruntime's exceptions, and which of them stands for each of ours."""

from __future__ import annotations

from onnxfs._runtime.options import DATA_FOLDER
from onnxfs.errors import (
    EngineError,
    Error,
    FeedError,
    FormatError,
    MissingDataError,
    UnsupportedError,
)

_STATUSES = (
    *("Fail", "InvalidArgument", "NoSuchFile", "NoModel", "EngineError", "RuntimeException"),
    *("InvalidProtobuf", "ModelLoaded", "NotImplemented", "InvalidGraph", "EPFail"),
    *("ModelLoadCanceled", "ModelRequiresCompilation", "NotFound", "DeviceReset"),
)
"""In the order of the runtime's numbers for them, from 1."""

_MODULE = "onnxruntime.capi.onnxruntime_pybind11_state"

BY_NAME: dict[str, type[Exception]] = {
    name: type(name, (Exception,), {"__module__": _MODULE}) for name in _STATUSES
}

_OURS = {
    FeedError: "InvalidArgument",
    MissingDataError: "NoSuchFile",
    FormatError: "InvalidProtobuf",
}


def translated(error: Error) -> Exception:
    """What onnxruntime would raise. What only Pyodide cannot do stays an `UnsupportedError`."""
    if isinstance(error, UnsupportedError):
        return error
    name = next((name for kind, name in _OURS.items() if isinstance(error, kind)), "Fail")
    if isinstance(error, EngineError) and 0 < error.details.get("status", 0) <= len(_STATUSES):
        name = _STATUSES[error.details["status"] - 1]
    if error.cause == "missing-data":  # Our own remedy names arguments of `open`.
        error = error.reworded(
            remedy=f"Put it beside the model, or name its folder in the entry {DATA_FOLDER!r}."
        )
    return BY_NAME[name](str(error))


def unavailable(name: str) -> UnsupportedError:
    return UnsupportedError(f"onnxruntime's {name} is not available in Pyodide.")
