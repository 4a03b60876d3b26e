"""The cache in the browser's Cache Storage, which outlives a reload."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import time
from typing import Any, NoReturn

import js
from pyodide.ffi import JsException, to_js

from onnxfs._base.driver import T
from onnxfs._base.waiting import together, wait_for
from onnxfs._io.browser import high_addresses, promises
from onnxfs._io.cache.store import LAYOUT, Stored

_PREFIX = f"onnxfs-{LAYOUT}-"
_KEY = "https://onnxfs.invalid/"
"""Keys have to be URLs. They are never fetched."""

_LAST_USED = "last-used"
_GROUPS_AT_ONCE = 16


class BrowserStore:
    """One browser cache for each group, so that evicting it is one call."""

    async def open_group(self, group: str) -> list[str]:
        async def open_group() -> list[str]:
            js_cache = await js.caches.open(_PREFIX + group)
            names = await _names(js_cache)
            with suppress(JsException):  # A full cache can still be read.
                await promises.call(
                    js_cache, "put", _KEY + _LAST_USED, js.Response.new(str(time()))
                )
            return names

        return await _step(open_group)

    async def names(self, group: str) -> list[str]:
        async def names() -> list[str]:
            title = _PREFIX + group
            return await _names(await js.caches.open(title)) if await js.caches.has(title) else []

        return await _step(names)

    async def get(self, group: str, name: str) -> bytes | memoryview:
        async def get() -> bytes | memoryview:
            js_response = await js.caches.match(_KEY + name, cacheName=_PREFIX + group)
            if not js_response:
                return b""
            # Chromium reads a Blob into one buffer, but gathers a response in pieces first.
            js_bytes = await (await js_response.blob()).arrayBuffer()
            high_addresses.protect(js_bytes.byteLength)
            data: bytes = js_bytes.to_bytes()
            return data

        return await _step(get)

    async def put(self, group: str, name: str, data: bytes | memoryview) -> None:
        async def put() -> None:
            js_cache = await js.caches.open(_PREFIX + group)
            await promises.call(js_cache, "put", _KEY + name, js.Response.new(to_js(data)))

        await _step(put)

    async def discard(self, group: str, name: str) -> None:
        async def discard() -> None:
            js_cache = await js.caches.open(_PREFIX + group)
            await js_cache.delete(_KEY + name)

        await _step(discard)

    async def groups(self) -> list[Stored]:
        async def groups() -> list[Stored]:
            titles = [title for title in await js.caches.keys() if title.startswith(_PREFIX)]
            return await together([_stored(title) for title in titles], _GROUPS_AT_ONCE)

        return await _step(groups)

    async def remove(self, group: str) -> None:
        await _step(lambda: js.caches.delete(_PREFIX + group))


async def _names(js_cache: Any) -> list[str]:
    return [js_request.url.removeprefix(_KEY) for js_request in await js_cache.keys()]


async def _stored(title: str) -> Stored:
    js_cache = await js.caches.open(title)
    js_response = await js_cache.match(_KEY + _LAST_USED)
    last_used = js.parseFloat(await js_response.text()) if js_response else 0
    return Stored(last_used, title.removeprefix(_PREFIX), await _names(js_cache))


async def _step(start: Callable[[], Awaitable[T]]) -> T:
    high_addresses.protect()
    try:
        # In a sandboxed frame even looking for it throws.
        if not hasattr(js, "caches"):
            raise OSError("Cache Storage needs a secure context: https or localhost.")
        result: T = await wait_for(start, _cannot_block)
    except JsException as error:
        raise OSError(f"Cache Storage failed ({error.name}).") from None
    return result


def _cannot_block() -> NoReturn:
    raise OSError("Cache Storage cannot be used from a blocking call without JSPI.")
