"""What the JavaScript host around Pyodide offers."""

from __future__ import annotations

import os
from functools import cache
from typing import Any

import js
import pyodide_js
from pyodide.code import run_js
from pyodide.ffi import JsProxy, can_run_sync, create_proxy, run_sync

from onnxfs._vocabulary.errors import MissingDataError, quote

__all__ = ["JsProxy", "can_run_sync", "run_sync"]


def load_script(beside: str, name: str) -> Any:
    """The value of a JavaScript file that lies beside a Python module."""
    mend_high_addresses()
    return run_js(_read_script(beside, name))


@cache
def mend_high_addresses() -> None:
    """Call this before buffers or text cross to JavaScript. The script says why."""
    # Only ASCII text is at risk, so a no-break space lets the script itself cross safely.
    run_js(_read_script(__file__, "high_addresses.js") + "\xa0")(pyodide_js._module)


@cache
def glue() -> Any:
    return load_script(__file__, "glue.js")(create_proxy(bytearray(1)))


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


def blob_at(url: str) -> Any:
    """A `blob:` URL's Blob, in Node. A browser serves ranges of it instead, as Node does not."""
    if runtime() != "node":
        return None
    mend_high_addresses()
    js_blob = js.process.getBuiltinModule("node:buffer").resolveObjectURL(url)
    if js_blob is None:
        raise MissingDataError(f"{quote(url)} was revoked or made elsewhere. Pass the Blob itself.")
    return js_blob


def blob_behind(descriptor: int) -> Any:
    """The Blob that an open file stands for, if it is on WORKERFS."""
    if runtime() != "worker" or not has_file_system():
        return None
    js_contents = getattr(pyodide_js.FS.getStream(descriptor).node, "contents", None)
    return js_contents if hasattr(js_contents, "stream") else None


def _read_script(beside: str, name: str) -> str:
    with open(os.path.join(os.path.dirname(beside), name), encoding="utf-8") as script:
        return script.read()


def _data_property(js_object: Any, name: str) -> Any:
    # Emscripten stands in for what a build left out with getters that abort the runtime.
    return getattr(js.Object.getOwnPropertyDescriptor(js_object, name), "value", None)
