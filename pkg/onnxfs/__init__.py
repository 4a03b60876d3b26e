"""Open any ONNX model where it lies, and read only the bytes you ask for.

    model = onnxfs.open("hf://Xenova/all-MiniLM-L6-v2/onnx/model.onnx")
    rows = model.initializers["embeddings.word_embeddings.weight"][100:110]

Every call that does I/O has an `_async` twin with the same arguments and results.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from onnxfs._api.opening import (
    load_weights,
    load_weights_async,
    open,
    open_async,
)
from onnxfs._base.meter import Progress, Stats
from onnxfs._base.platform import Environment, environment
from onnxfs._io.mounts import mount, unmount
from onnxfs._model import Model
from onnxfs.errors import (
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
    from onnxfs._api.caching import (
        cached,
        cached_async,
        clear_cache,
        clear_cache_async,
        prefetch,
        prefetch_async,
    )
    from onnxfs._api.files import read_bytes, read_bytes_async
    from onnxfs._api.installing import install_onnxruntime, install_onnxruntime_async
    from onnxfs._api.running import load_session, load_session_async
    from onnxfs._api.saving import save, save_async, save_blobs, save_blobs_async
    from onnxfs._api.widening import read_widened, read_widened_async
    from onnxfs._format.signature import ValueInfo
    from onnxfs._graph import Node
    from onnxfs._io.disk.mapping import MappedFile, map_file
    from onnxfs._io.remote.pickling import pickle_secrets
    from onnxfs._open.inventory import CachedModel
    from onnxfs._read.summary import Summary
    from onnxfs._runtime.session import Session
    from onnxfs._runtime.state import State
    from onnxfs._tensor import Tensor

__version__ = "0.1.0"

__all__ = [
    "AccessError",
    "CachedModel",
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
    "Node",
    "Progress",
    "Session",
    "SourceChangedError",
    "State",
    "Stats",
    "Summary",
    "Tensor",
    "TransportError",
    "TruncatedError",
    "UnsupportedError",
    "ValueInfo",
    "cached",
    "cached_async",
    "clear_cache",
    "clear_cache_async",
    "environment",
    "install_onnxruntime",
    "install_onnxruntime_async",
    "load_session",
    "load_session_async",
    "load_weights",
    "load_weights_async",
    "map_file",
    "mount",
    "open",
    "open_async",
    "pickle_secrets",
    "prefetch",
    "prefetch_async",
    "read_bytes",
    "read_bytes_async",
    "read_widened",
    "read_widened_async",
    "save",
    "save_async",
    "save_blobs",
    "save_blobs_async",
    "unmount",
]


def _both_forms(module: str, *functions: str) -> dict[str, str]:
    return {name + form: f"onnxfs._api.{module}" for name in functions for form in ("", "_async")}


# Pyodide compiles each module from source, so these wait until they are used.
_LAZY = {
    "CachedModel": "onnxfs._open.inventory",
    "MappedFile": "onnxfs._io.disk.mapping",
    "Session": "onnxfs._runtime.session",
    "Summary": "onnxfs._read.summary",
    "map_file": "onnxfs._io.disk.mapping",
    "pickle_secrets": "onnxfs._io.remote.pickling",
    "Node": "onnxfs._graph",
    "State": "onnxfs._runtime.state",
    "Tensor": "onnxfs._tensor",
    "ValueInfo": "onnxfs._format.signature",
    **_both_forms("caching", "cached", "clear_cache", "prefetch"),
    **_both_forms("files", "read_bytes"),
    **_both_forms("installing", "install_onnxruntime"),
    **_both_forms("running", "load_session"),
    **_both_forms("saving", "save", "save_blobs"),
    **_both_forms("widening", "read_widened"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'onnxfs' has no attribute {name!r}")
        return getattr(import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return __all__
