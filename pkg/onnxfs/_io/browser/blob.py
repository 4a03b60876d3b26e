"""Sources that JavaScript holds: Blobs and Files, read by slices, and byte arrays."""

from __future__ import annotations

from typing import Any

import js
from pyodide.ffi import JsException, to_js

from onnxfs._base import host
from onnxfs._base.limits import KIB, MIB
from onnxfs._base.messages import changed
from onnxfs._base.meter import Meter
from onnxfs._base.ranges import Piece, cut, extent, runs
from onnxfs._base.waiting import together, wait_for
from onnxfs._io.browser import body, high_addresses
from onnxfs._io.browser.body import Body, StreamBody
from onnxfs._io.source import Source, closed_error

_STEP = 16 * MIB


class ArraySource(Source):
    """A `Uint8Array`, used where it lies."""

    is_in_memory = True
    slices_at_once = 1

    def __init__(self, label: str, js_data: Any, size: int, meter: Meter) -> None:
        super().__init__(label, size, meter)
        self._js_data = js_data

    async def read(self, pieces: list[Piece]) -> None:
        batches = runs(cut(pieces, _STEP), self.read_ahead, _STEP)
        await together([self._read_run(run) for run in batches], self.slices_at_once)

    async def confirm(self) -> None:
        # Only a read shows that a File has changed, and the last byte is the first to be cut off.
        if self.size:
            await self._fill([(self.size - 1, memoryview(bytearray(1)))])

    def close(self) -> None:
        self._js_data = None

    async def _slice(self, start: int, stop: int) -> Body:
        return Body(self._js_data.subarray(start, stop))

    async def _read_run(self, run: list[Piece]) -> None:
        await self._fill(run)
        start, stop = extent(run)
        self._account(start, stop - start)

    async def _fill(self, run: list[Piece]) -> None:
        if self._js_data is None:
            raise closed_error()
        start, stop = extent(run)
        # A File that changed on disk refuses to be read, and a detached array is empty.
        try:
            content = await self._slice(start, stop)
        except JsException:
            raise changed(self.label) from None
        if await body.fill(content, start, run) < stop:
            raise changed(self.label)


class BlobSource(ArraySource):
    """A Blob or File. Each slice is a trip to another process."""

    read_ahead = 64 * KIB
    block_size = _STEP
    is_in_memory = False
    slices_at_once = 4

    def blob(self, offset: int, length: int) -> Any:
        return self._js_data.slice(offset, offset + length)

    def read_blocking(self, offset: int, target: memoryview) -> bool:
        """Fill `target` at once, as only a worker can. False if the File has changed."""
        high_addresses.protect()
        js_reader = js.FileReaderSync.new()
        for start in range(0, len(target), _STEP):
            part = target[start : start + _STEP]
            try:
                js_bytes = js_reader.readAsArrayBuffer(self.blob(offset + start, len(part)))
            except JsException:
                return False
            if js_bytes.byteLength < len(part):
                return False
            js_bytes.assign_to(part)
        return True

    async def _slice(self, start: int, stop: int) -> Body:
        js_blob = self._js_data.slice(start, stop)

        async def as_stream() -> Body:
            return StreamBody(js_blob.stream())

        def at_once() -> Body:
            return Body(js.Uint8Array.new(js.FileReaderSync.new().readAsArrayBuffer(js_blob)))

        return await wait_for(as_stream, at_once if host.runtime() == "worker" else None)


class BlobSpool:
    """Collects a file in Blobs, which the browser may keep on disk."""

    def __init__(self, label: str, meter: Meter) -> None:
        self._label = label
        self._meter = meter
        self._js_parts: list[Any] = []

    def append(self, data: memoryview) -> None:
        high_addresses.protect()
        self._js_parts.append(js.Blob.new(to_js([data])))

    def js_blob(self) -> Any:
        return js.Blob.new(to_js(self._js_parts))

    def source(self) -> Source:
        js_blob = self.js_blob()
        return BlobSource(self._label, js_blob, js_blob.size, self._meter)

    def close(self) -> None:
        self._js_parts.clear()
