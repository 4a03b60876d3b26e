"""Turns a runtime's failure into an error that says what to change."""

from __future__ import annotations

import re

from onnxfs._base import platform
from onnxfs._base.messages import printable
from onnxfs.errors import EngineError

_LONGEST_REASON = 2000

_STATUS = re.compile(
    r"\[ONNXRuntimeError\] : (\d+) : \w+ : |^.*?ERROR_CODE: (\d+), ERROR_MESSAGE: "
)
_SOURCE_LINE = re.compile(
    r"(?<!\S)\S+\.(?:cc|cpp|h|hpp):\d+ (?:[^()\n]{0,200}::[^()\n]{0,200}\([^()]*\)( const)? "
    r"(\[[^\]]* = [^\]]*\] )?)?"
)
"""A place in the runtime's C++, and the function there."""

_OUT_OF_MEMORY = re.compile(
    r"bad_alloc|[Ff]ailed to allocate|Cannot enlarge memory|Integer overflow"
)
"""The last is a size that does not fit in an address."""

_FAIL, _RUNTIME_EXCEPTION, _INVALID_GRAPH = 1, 6, 10


def engine_error(action: str, reason: str) -> EngineError:
    """Its `details["status"]` is the runtime's own number for the kind of failure.

    The runtime's `reason` quotes names from the model, so it is escaped.
    """
    reason = reason[:_LONGEST_REASON]
    found = _STATUS.search(reason)
    status = int(found[1] or found[2]) if found else _FAIL
    shown = printable(_SOURCE_LINE.sub("", _STATUS.sub("", reason)).strip())
    if _OUT_OF_MEMORY.search(reason):
        limit = ", which ends at 4 GiB for all sessions" if platform.IN_EMSCRIPTEN else ""
        shown = (
            f"it ran out of memory{limit}. Close other sessions, or use smaller inputs or a "
            f"quantized model. It said: {shown}"
        )
    if (action, status) == ("load", _RUNTIME_EXCEPTION) and "Exception during" not in reason:
        status = _INVALID_GRAPH  # WebAssembly builds let the checker's exception escape.
    return EngineError(
        f"ONNX Runtime could not {action} the model: {shown}", details={"status": status}
    )
