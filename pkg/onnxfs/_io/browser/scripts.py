"""Loads the JavaScript files of this package. Reading, saving and the cache need none.

Each file is a module of one statement, `export default EXPRESSION;` at the start of a line, with
only comments before it and no static import.
"""

from __future__ import annotations

from typing import Any

from onnxfs._io.browser import high_addresses, modules

_loaded: dict[tuple[str, str], Any] = {}


async def load(beside: str, name: str) -> Any:
    """The value of a JavaScript file that lies beside a Python module. It is loaded once."""
    if (beside, name) not in _loaded:
        # From here on, the caller may hand over buffers and text without a check.
        await high_addresses.patch()
        _loaded.setdefault((beside, name), await modules.default_export(beside, name))
    return _loaded[beside, name]
