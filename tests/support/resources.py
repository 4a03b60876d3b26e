"""Counts what a leak would add to."""

import os
import re
import tracemalloc
from contextlib import suppress
from pathlib import Path

from tests.support.runtime import IN_PYODIDE


def open_descriptors():
    if IN_PYODIDE:
        import js
        import pyodide_js

        return pyodide_js.FS.streams.filter(js.Boolean).length
    count = 0
    for number in range(1024):
        with suppress(OSError):
            count += bool(os.fstat(number))
    return count


def heap_size():
    """The size of Pyodide's heap, which never shrinks."""
    import pyodide_js

    return pyodide_js._module.HEAPU8.length


def held_js_values():
    """How many JavaScript values Pyodide keeps alive for Python."""
    import pyodide_js

    return pyodide_js._module._hiwire_num_refs()


def resident_bytes():
    return _linux_status("VmRSS")


def locked_bytes():
    return _linux_status("VmLck")


def _linux_status(key):
    return 1024 * int(re.search(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def with_peak_allocation(function, *args):
    """The function's result, and the most bytes that it had allocated at once."""
    tracemalloc.start()
    try:
        return function(*args), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
