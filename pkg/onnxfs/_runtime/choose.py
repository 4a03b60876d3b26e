"""Which runtime serves this platform."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from onnxfs._base import platform
from onnxfs._runtime.engine import Runtime

if TYPE_CHECKING:
    from onnxfs._io.cache.cache import CacheSetting


def runtime_for(
    ort: Any, providers: Sequence[Any] | None, options: Any, cache: CacheSetting = False
) -> Runtime:
    """From the arguments of `Model.session`. It does no I/O.

    `cache` keeps onnxruntime-web's own files, so that a second visit does without their host too.
    """
    if isinstance(providers, str):
        providers = [providers]
    if not platform.IN_EMSCRIPTEN:
        from onnxfs._runtime.native import NativeRuntime

        return NativeRuntime(ort, providers, options)
    platform.require_javascript("Running a model")
    from onnxfs._runtime.web.engine import WebRuntime

    return WebRuntime(ort, providers, options, cache)
