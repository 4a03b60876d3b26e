"""Memory for bytes that arrive before anyone has asked for them."""

from __future__ import annotations

from onnxfs._base import platform
from onnxfs._base.limits import KIB
from onnxfs._base.ranges import Target

_SMALL = 64 * KIB


def allocate_transient(size: int) -> Target:
    """Memory that goes back to the system once it is dropped.

    Python's heap never shrinks in Pyodide, and natively its allocator need not give anything back.
    """
    if size <= _SMALL:
        return memoryview(bytearray(size))
    if platform.HAS_JAVASCRIPT:
        from onnxfs._io.browser.body import JsBuffer

        return JsBuffer.allocate(size)
    import mmap

    return memoryview(mmap.mmap(-1, size, access=mmap.ACCESS_COPY))
