"""Counts what a leak would add to."""

import os
from contextlib import suppress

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
