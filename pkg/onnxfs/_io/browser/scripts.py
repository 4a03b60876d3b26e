"""Loads the JavaScript files of this package."""

from __future__ import annotations

import os
from functools import cache
from typing import Any

import pyodide_js
from pyodide.code import run_js
from pyodide.ffi import create_proxy


def load_script(beside: str, name: str) -> Any:
    """The value of a JavaScript file that lies beside a Python module."""
    fix_high_addresses()
    return run_js(_read_script(beside, name))


@cache
def fix_high_addresses() -> None:
    """Call this before buffers or text cross to JavaScript. The script says why."""
    # Only ASCII text is at risk, so a no-break space lets the script itself cross safely.
    run_js(_read_script(__file__, "high_addresses.js") + "\xa0")(pyodide_js._module)


@cache
def glue() -> Any:
    return load_script(__file__, "glue.js")(create_proxy(bytearray(1)))


def _read_script(beside: str, name: str) -> str:
    with open(os.path.join(os.path.dirname(beside), name), encoding="utf-8") as script:
        return script.read()


async def load(beside: str, name: str) -> Any:
    """The value of a JavaScript file that lies beside a Python module. It is loaded once."""
    return _cached_script(beside, name)


_cached_script = cache(load_script)
