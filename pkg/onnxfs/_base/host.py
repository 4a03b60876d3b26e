"""What the JavaScript host around Pyodide offers."""

from __future__ import annotations

from functools import cache
from typing import Any

import js
import pyodide_js
from pyodide.ffi import JsProxy, can_run_sync, run_sync

__all__ = ["JsProxy", "can_run_sync", "run_sync"]


@cache
def runtime() -> str:
    if hasattr(js, "WorkerGlobalScope"):
        return "worker"
    return "page" if hasattr(js, "document") else "node"


def has_file_system() -> bool:
    return hasattr(_data_property(pyodide_js, "FS"), "open")


def module_mounts() -> Any:
    modules = _data_property(pyodide_js, "_module"), _data_property(js.globalThis, "Module")
    maps = (_data_property(module, "MountedFiles") for module in modules if module is not None)
    return next((js_map for js_map in maps if hasattr(js_map, "get")), None)


def page_url() -> str | None:
    """The document's base, or a worker's own address."""
    if runtime() == "page":
        return str(js.document.baseURI)
    if runtime() == "worker":
        href = str(js.location.href)
        return href if href.startswith("http") else f"{js.location.origin}/"
    return None


def blob_behind(descriptor: int) -> Any:
    """The Blob that an open file stands for, if it is on WORKERFS."""
    if runtime() != "worker" or not has_file_system():
        return None
    js_contents = getattr(pyodide_js.FS.getStream(descriptor).node, "contents", None)
    return js_contents if hasattr(js_contents, "stream") else None


def _data_property(js_object: Any, name: str) -> Any:
    # Emscripten stands in for what a build left out with getters that abort the runtime.
    return getattr(js.Object.getOwnPropertyDescriptor(js_object, name), "value", None)
