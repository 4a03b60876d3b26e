"""Which runtime serves this platform."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from onnxfs._base import platform
from onnxfs._runtime.engine import Fetch, Runtime


def runtime_for(
    ort: Any, providers: Sequence[Any] | None, options: Any, fetch: Fetch | None = None
) -> Runtime:
    """From the arguments of `Model.session`. It does no I/O.

    With `fetch`, a browser gets the runtime's own files through it.
    """
    if isinstance(providers, str):
        providers = [providers]
    if not platform.IN_EMSCRIPTEN:
        from onnxfs._runtime.native import NativeRuntime

        return NativeRuntime(ort, providers, options)
    platform.require_javascript("Running a model")
    from onnxfs._runtime.web.engine import WebRuntime

    return WebRuntime(ort, providers, options, fetch)
