"""Keeps buffers and text whole on their way to JavaScript, once the heap passes 2 GiB.

`high_addresses.js` describes the fault, and is the patch. It is loaded only when the heap comes
near that size, since a content security policy may refuse it.
"""

from __future__ import annotations

import pyodide_js

from onnxfs._base.driver import run
from onnxfs._base.limits import MIB
from onnxfs._io.browser import modules
from onnxfs.errors import LimitError, UnsupportedError

LAST_FAULTY_RELEASE = 314

_SAFE_HEAP = 2**31 - 64 * MIB
"""Leaves room for what is allocated between a check and the call that it protects."""

_needs_patch = int(pyodide_js.version.partition(".")[0]) <= LAST_FAULTY_RELEASE


def protect(to_allocate: int = 0) -> None:
    """Call this just before a buffer or a long string crosses to or from JavaScript."""
    if _needs_patch and pyodide_js._module.HEAPU8.length + to_allocate > _SAFE_HEAP:
        try:
            run(patch(), "")
        except UnsupportedError:
            raise LimitError(
                f"Python's heap has reached 2 GiB, above which Pyodide {pyodide_js.version} hands "
                "JavaScript the wrong bytes unless onnxfs patches it, and the patch cannot be "
                f"loaded. {modules.REMEDY}"
            ) from None


async def patch() -> None:
    """Patch the heap's views, if this release needs that and it has not been done."""
    global _needs_patch  # noqa: PLW0603
    if _needs_patch:
        js_patch = await modules.default_export(__file__, "high_addresses.js")
        if _needs_patch:  # Another task may have got here first.
            js_patch(pyodide_js._module)
            _needs_patch = False
