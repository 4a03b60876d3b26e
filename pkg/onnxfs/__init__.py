"""Open any ONNX model where it lies, and read only the bytes you ask for.

    model = onnxfs.open("hf://Xenova/all-MiniLM-L6-v2/onnx/model.onnx")
    rows = model.initializers["embeddings.word_embeddings.weight"][100:110]

Every call that does I/O has an `_async` twin with the same arguments and results.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from onnxfs._api.model import Model
from onnxfs._api.opening import (
    clear_cache,
    clear_cache_async,
    load_weights,
    load_weights_async,
    open,
    open_async,
)
from onnxfs._api.tensor import Tensor
from onnxfs._format.signature import ValueInfo
from onnxfs._storage.meter import Progress, Stats
from onnxfs._storage.mounts import mount, unmount
from onnxfs._storage.platform import Environment, environment
from onnxfs._vocabulary.errors import (
    AccessError,
    ContainmentError,
    EngineError,
    Error,
    FeedError,
    FormatError,
    LimitError,
    MissingDataError,
    MissingPackageError,
    SourceChangedError,
    TransportError,
    TruncatedError,
    UnsupportedError,
)

if TYPE_CHECKING:
    from onnxfs._api.runtime.session import Session
    from onnxfs._api.saving import save, save_async, save_blobs, save_blobs_async
    from onnxfs._api.summary import Summary
    from onnxfs._storage.mapping import MappedFile, map_file
    from onnxfs._storage.pickling import pickle_secrets

__version__ = "0.1.0"

__all__ = [
    "AccessError",
    "ContainmentError",
    "EngineError",
    "Environment",
    "Error",
    "FeedError",
    "FormatError",
    "LimitError",
    "MappedFile",
    "MissingDataError",
    "MissingPackageError",
    "Model",
    "Progress",
    "Session",
    "SourceChangedError",
    "Stats",
    "Summary",
    "Tensor",
    "TransportError",
    "TruncatedError",
    "UnsupportedError",
    "ValueInfo",
    "clear_cache",
    "clear_cache_async",
    "environment",
    "load_weights",
    "load_weights_async",
    "map_file",
    "mount",
    "open",
    "open_async",
    "pickle_secrets",
    "save",
    "save_async",
    "save_blobs",
    "save_blobs_async",
    "unmount",
]

# Pyodide compiles each module from source, so these wait until they are used.
_LAZY = {
    "MappedFile": "onnxfs._storage.mapping",
    "Session": "onnxfs._api.runtime.session",
    "Summary": "onnxfs._api.summary",
    "map_file": "onnxfs._storage.mapping",
    "pickle_secrets": "onnxfs._storage.pickling",
    **dict.fromkeys(("save", "save_async", "save_blobs", "save_blobs_async"), "onnxfs._api.saving"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'onnxfs' has no attribute {name!r}")
        return getattr(import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return __all__
