"""Under Node, puts the default cache on the real disk. Pyodide's own files end with the process."""

from __future__ import annotations

import os
from contextlib import suppress

import js
import pyodide_js
from pyodide.ffi import JsException


def mount_user_cache(folder: str) -> None:
    """Show the host's cache at `folder`, unless the program has put something there."""
    # Node has had this since 20.16. Unlike `import`, it needs no waiting.
    builtin = getattr(getattr(js, "process", None), "getBuiltinModule", None)
    if not builtin or os.path.exists(folder):
        return
    # A cache that cannot be made must not fail a load.
    with suppress(JsException):
        js_path, js_variables = builtin("path"), js.process.env
        caches = getattr(js_variables, "XDG_CACHE_HOME", "")
        default = js_path.join(caches or js_path.join(builtin("os").homedir(), ".cache"), "onnxfs")
        on_host = js_path.resolve(getattr(js_variables, "ONNXFS_CACHE", "") or default)
        builtin("fs").mkdirSync(on_host, recursive=True)
        pyodide_js.mountNodeFS(folder, on_host)
