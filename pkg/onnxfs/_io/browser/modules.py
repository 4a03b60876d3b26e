"""Evaluates a JavaScript file of this package, by a route that the page's policy allows."""

from __future__ import annotations

import os
from functools import cache, partial
from pathlib import Path
from typing import Any

import js
from pyodide.code import run_js
from pyodide.ffi import JsException, to_js

from onnxfs._base import host
from onnxfs._base.waiting import wait_for
from onnxfs.errors import UnsupportedError

REMEDY = (
    "Under a content security policy without 'unsafe-eval', allow blob: in script-src, and in a "
    "worker also call pyodide.registerJsModule('onnxfs_host', { importScript: (url) => "
    "import(url) }). docs/browser.md shows how to serve the scripts yourself instead."
)

_PACKAGE = Path(__file__).parents[2]
_EXPORT = "\nexport default "


async def default_export(beside: str, name: str) -> Any:
    path = Path(beside).with_name(name)
    # Only ASCII text suffers from high addresses, so with a no-break space this crosses safely.
    expression = f"\n{path.read_text('utf-8')}\xa0".replace(_EXPORT, "\n", 1)
    js_import = _importer_of_the_host()
    if js_import is None and _can_eval():
        return run_js(expression)
    relative_path = path.relative_to(_PACKAGE).as_posix()
    try:
        js_module = await wait_for(partial(_import, js_import, expression, relative_path))
    except JsException as error:
        raise _refused(name, error.message) from None
    return js_module.default


def _importer_of_the_host() -> Any:
    try:
        import onnxfs_host
    except ModuleNotFoundError:
        return None
    return onnxfs_host.importScript


@cache
def _can_eval() -> bool:
    try:
        run_js("0")
    except JsException:
        return False
    return True


async def _import(js_import: Any, expression: str, path: str) -> Any:
    js_url = _blob_url(_EXPORT + expression)
    try:
        if js_import is not None:
            return await js.Reflect.apply(js_import, None, js_url.concat(path))
        if host.runtime() != "page":
            raise _refused(path, "Python has no import() of its own in a worker")
        return await _import_by_element(js_url[0])
    finally:
        js.URL.revokeObjectURL(js_url)


async def _import_by_element(url: str) -> Any:
    """A script element gives no result, so its code leaves the module in a global for a moment."""
    slot = f"onnxfs{os.urandom(8).hex()}"
    js_script = js.document.createElement("script")
    js_script.type = "module"
    js_url = _blob_url(f'import * as loaded from "{url}"; globalThis.{slot} = loaded;\xa0')
    js_script.src = js_url
    js_ended = js.Promise.withResolvers()
    js_script.onload = js_script.onerror = js_ended.resolve
    js.document.head.append(js_script)
    try:
        await js_ended.promise
        if not hasattr(js, slot):
            raise js.Error.new("the page refused a blob: script")
        return getattr(js, slot)
    finally:
        js.Reflect.deleteProperty(js.globalThis, slot)
        js.URL.revokeObjectURL(js_url)
        js_script.remove()


def _blob_url(source: str) -> Any:
    """The URL alone in an array, which JavaScript takes for that text.

    As a Python string it would be long and ASCII, and so could not cross back from a high address.
    """
    js_blob = js.Blob.new(to_js([source]), type="text/javascript")
    return js.Array.of(js_blob).map(js.URL.createObjectURL)


def _refused(name: str, reason: str) -> UnsupportedError:
    return UnsupportedError(f"onnxfs cannot load its script {name} ({reason}). {REMEDY}")
