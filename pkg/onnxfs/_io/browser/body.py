"""Lets JavaScript write straight into buffers, whether in Python's heap or its own."""

from __future__ import annotations

from typing import Any

import js
import pyodide_js
from pyodide.ffi import JsException, to_js

from onnxfs._base.memory import address
from onnxfs._base.ranges import Piece
from onnxfs._base.waiting import wait_for
from onnxfs._io.browser import scripts
from onnxfs.errors import LimitError


class JsBuffer:
    """Part of a `Uint8Array`, as a target for reads that must stay out of Python's heap."""

    __slots__ = ("js_array", "start", "stop")

    def __init__(self, js_array: Any, start: int, stop: int) -> None:
        self.js_array = js_array
        self.start = start
        self.stop = stop

    @classmethod
    def allocate(cls, size: int) -> JsBuffer:
        scripts.fix_high_addresses()
        try:
            return cls(js.Uint8Array.new(size), 0, size)
        except JsException:
            raise LimitError(f"This browser cannot allocate a buffer of {size:,} bytes.") from None

    def __len__(self) -> int:
        return self.stop - self.start

    def __getitem__(self, part: slice) -> JsBuffer:
        start, stop, _ = part.indices(len(self))
        return JsBuffer(self.js_array, self.start + start, self.start + max(start, stop))

    def __setitem__(self, part: slice, data: bytes | memoryview) -> None:
        self[part].js_view().assign(data)

    def __bytes__(self) -> bytes:
        data: bytes = self.js_view().to_bytes()
        return data

    def js_view(self) -> Any:
        return self.js_array.subarray(self.start, self.stop)

    def read_from(self, descriptor: int, offset: int) -> int:
        file_system = pyodide_js.FS
        stream = file_system.getStream(descriptor)
        return int(file_system.read(stream, self.js_array, self.start, len(self), offset))


async def fill(js_body: Any, position: int, pieces: list[Piece]) -> int:
    """Move a body that has reached `position` into pieces. Returns the position it then has."""
    moves: list[Any] = []
    expected = position
    for offset, target in pieces:
        if isinstance(target, memoryview):
            moves += offset - expected, None, address(target) if target else 0, len(target)
        elif isinstance(target, JsBuffer):
            moves += offset - expected, target.js_array, target.start, len(target)
        expected = offset + len(target)
    consumed = js_body.consumed
    try:
        if not js_body.begin(to_js(moves)):
            await wait_for(js_body.finish)
    except BaseException:
        # The pieces may be freed as soon as this returns.
        js_body.close()
        raise
    return position + int(js_body.consumed - consumed)
