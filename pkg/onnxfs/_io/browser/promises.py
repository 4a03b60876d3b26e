"""Calls to JavaScript whose promises need more care than a plain `await` gives."""

from __future__ import annotations

from typing import Any

import js
from pyodide.ffi import to_js

from onnxfs._io.browser import high_addresses


async def call(js_object: Any, method: str, *arguments: Any) -> Any:
    """Await a method's promise. Whatever it rejects with is raised as a `JsException`.

    A plain `await` never ends if Pyodide does not take the reason for an error, and it does not
    recognise a QuotaExceededError.
    """
    high_addresses.protect()
    (js_outcome,) = await start(js_object, method, *arguments)
    if js_outcome.status == "fulfilled":
        return js_outcome.value
    js_error = js.Error.new(js_outcome.reason.message)
    js_error.name = js_outcome.reason.name
    raise js_error


def start(js_object: Any, method: str, *arguments: Any) -> Any:
    """Call a method now. The result never fails, so it need not be awaited."""
    js_call = js.Reflect.apply.bind(None, getattr(js_object, method), js_object, to_js(arguments))
    # Called by `map`, the method hands its promise to JavaScript, and Python never sees it.
    return js.Promise.allSettled(js.Array.of(0).map(js_call))
