"""Moves bytes from JavaScript straight into buffers, whether in Python's heap or its own."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from time import perf_counter
from typing import Any

import js
import pyodide_js
from pyodide.ffi import JsException

from onnxfs._base.limits import KIB, MIB
from onnxfs._base.ranges import Piece, Target
from onnxfs._base.waiting import wait_for
from onnxfs._io.browser import high_addresses, promises
from onnxfs._io.browser.watchdog import watching
from onnxfs.errors import LimitError

_CHUNK = 2 * MIB

_CHUNK_SECONDS = 0.02
"""Each chunk costs a turn of the event loop, so a fast stream gathers this long for one."""

_SMALL = 32 * KIB
_WINDOW = 256 * KIB
"""Calls to JavaScript cost more than copying a small piece twice, so those cross many at a time."""


class JsBuffer:
    """Part of a `Uint8Array`, as a target for reads that must stay out of Python's heap."""

    __slots__ = ("js_array", "start", "stop")

    def __init__(self, js_array: Any, start: int, stop: int) -> None:
        self.js_array = js_array
        self.start = start
        self.stop = stop

    @classmethod
    def allocate(cls, size: int) -> JsBuffer:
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
        high_addresses.protect()
        self[part].js_view().assign(data)

    def __bytes__(self) -> bytes:
        high_addresses.protect(len(self))
        data: bytes = self.js_view().to_bytes()
        return data

    def copy_to(self, target: Target) -> None:
        if isinstance(target, JsBuffer):
            target.js_array.set(self.js_view(), target.start)
        else:
            high_addresses.protect()
            self.js_view().assign_to(target)

    def js_view(self) -> Any:
        return self.js_array.subarray(self.start, self.stop)

    def read_from(self, descriptor: int, offset: int) -> int:
        file_system = pyodide_js.FS
        stream = file_system.getStream(descriptor)
        return int(file_system.read(stream, self.js_array, self.start, len(self), offset))


class Body:
    """Bytes that are all here already, in a `Uint8Array`."""

    failure = ""
    """The name of the error that broke the body off, or `stall`."""

    def __init__(self, js_bytes: Any = None) -> None:
        self.consumed = 0
        self._hold(js_bytes)

    async def move(self, moves: deque[Piece]) -> None:
        """Fill each target from its offset in the body, until the body ends."""
        self._drain(moves)

    def close(self) -> None:
        self._hold(None)

    def _hold(self, js_chunk: Any) -> None:
        self._js_chunk = js_chunk
        self._chunk_start = self._window_start = self.consumed
        self._chunk_stop = self.consumed + (0 if js_chunk is None else js_chunk.length)
        self._window = memoryview(b"")

    def _drain(self, moves: deque[Piece]) -> None:
        """Do the moves that the chunk in hand allows, and leave the rest."""
        while moves:
            offset, target = moves[0]
            self.consumed = min(offset, self._chunk_stop)
            size = min(len(target), self._chunk_stop - self.consumed)
            if size:
                self._copy(target[:size], size)
                self.consumed += size
            if self.consumed < offset + len(target):
                moves[0] = offset + size, target[size:]
                return
            moves.popleft()

    def _copy(self, target: Any, size: int) -> None:
        if isinstance(target, JsBuffer):
            target.js_array.set(self._js_next(size), target.start)
        elif size > _SMALL:
            self._js_next(size).assign_to(target)
        else:
            if self.consumed + size > self._window_start + len(self._window):
                high_addresses.protect()
                self._window_start = self.consumed
                self._window = memoryview(self._js_next(_WINDOW).to_bytes())
            start = self.consumed - self._window_start
            target[:] = self._window[start : start + size]

    def _js_next(self, size: int) -> Any:
        start = self.consumed - self._chunk_start
        return self._js_chunk.subarray(start, start + size)


class StreamBody(Body):
    """Bytes that come from a `ReadableStream` as they are asked for."""

    chunks = 0
    """How many have come, of all streams."""

    def __init__(
        self, js_stream: Any, timeout: float = 0, on_close: Callable[[], None] = lambda: None
    ) -> None:
        super().__init__()
        self._timeout = timeout
        self._on_close = on_close
        self._is_closed = False
        self._started = perf_counter()
        self._js_spare: Any = None
        self._spare_size = 0
        try:
            self._js_reader, self._reuses_buffer = js_stream.getReader(mode="byob"), True
        except JsException:
            self._js_reader, self._reuses_buffer = js_stream.getReader(), False

    async def move(self, moves: deque[Piece]) -> None:
        self._drain(moves)
        if moves and not self._is_closed:
            await wait_for(lambda: self._receive(moves))

    def close(self) -> None:
        super().close()
        if not self._is_closed:
            self._is_closed = True
            promises.start(self._js_reader, "cancel")
            self._on_close()

    async def _receive(self, moves: deque[Piece]) -> None:
        last_offset, last_target = moves[-1]
        with watching(lambda: self.consumed, self._timeout, self._give_up):
            while moves and not self._is_closed:
                try:
                    js_result = await self._read(last_offset + len(last_target) - self.consumed)
                except JsException as error:
                    self.failure = self.failure or error.name
                    # JavaScript keeps the error for a while, and its frames hold the targets.
                    # Assigning `__traceback__` would only set a property of the JavaScript object.
                    error.with_traceback(None)
                    return
                # Once closed, the targets may belong to something else.
                if self._is_closed:
                    return
                StreamBody.chunks += 1
                # A stream that has ended needs no cancelling. Its end may come with a last chunk.
                self._is_closed = js_result.done
                self._hold(js_result.value)
                if self._reuses_buffer and not self._is_closed:
                    self._js_spare = self._js_chunk.buffer
                self._drain(moves)

    def _read(self, wanted: int) -> Any:
        if not self._reuses_buffer:
            return self._js_reader.read()
        # Most requests are small, so the buffer grows only with what is asked for.
        if self._spare_size < min(wanted, _CHUNK):
            self._js_spare = self._spare_size = min(wanted, _CHUNK)
        # The added time keeps a first burst from passing for a fast link.
        rate = self.consumed / (perf_counter() - self._started + 0.1)
        least = max(min(int(rate * _CHUNK_SECONDS), wanted, _CHUNK), 1)
        return self._js_reader.read(js.Uint8Array.new(self._js_spare), min=least)

    def _give_up(self) -> None:
        self.failure = self.failure or "stall"
        self.close()


async def fill(body: Body, position: int, pieces: list[Piece]) -> int:
    """Move a body that has reached `position` into pieces. Returns the position it then has."""
    origin = position - body.consumed
    try:
        high_addresses.protect()
        await body.move(deque((offset - origin, target) for offset, target in pieces))
    except BaseException:
        # The pieces may be freed as soon as this returns.
        body.close()
        raise
    return origin + body.consumed
