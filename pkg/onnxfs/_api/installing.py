"""`install_onnxruntime`."""

from __future__ import annotations

from typing import Any

from onnxfs._base import platform
from onnxfs._base.driver import run, run_async


def install_onnxruntime(ort: Any = None) -> None:
    """Make `import onnxruntime` work in Pyodide. Natively, the real one is left in place.

    It fetches and starts onnxruntime-web. From then on sessions are made and run without waiting,
    and micropip takes a requirement on `onnxruntime` as met.

    Args:
        ort: The URL of onnxruntime-web's `dist` folder, or its module. With the module, or with a
            release other than the tested one, making and running sessions needs JSPI.

    Raises:
        MissingPackageError: onnxruntime-web cannot be found.
    """
    run(_install(ort), "install_onnxruntime_async")


async def install_onnxruntime_async(ort: Any = None) -> None:
    """`install_onnxruntime`, to be awaited: make `import onnxruntime` work in Pyodide."""
    await run_async(_install(ort))


async def _install(ort: Any) -> None:
    if not platform.IN_EMSCRIPTEN:
        return
    platform.require_javascript("Running a model")
    from onnxfs._api.compat.registration import register
    from onnxfs._runtime.web.start import VERSION, start

    backend = await start(ort, {}, use_global=False)
    register(backend, VERSION if backend.blocks else backend.js_ort.env.versions.common)
