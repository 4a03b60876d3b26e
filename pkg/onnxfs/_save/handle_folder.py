"""A directory handle whose changes happen in order, even if their caller has stopped waiting."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Collection, Coroutine
from contextlib import suppress
from functools import wraps
from typing import Any

import js
from pyodide.ffi import JsException, create_proxy

from onnxfs._io.browser.promises import call


def _in_order(change: Callable[..., Coroutine[Any, Any, Any]]) -> Callable[..., Awaitable[Any]]:
    """Makes a method start by itself, once the changes asked for before it have ended."""

    @wraps(change)
    def enqueue(folder: HandleFolder, *arguments: Any) -> Awaitable[Any]:
        async def after(previous: asyncio.Future[Any] | None) -> Any:
            if previous and not previous.done():
                await asyncio.wait([previous])
            return await change(folder, *arguments)

        folder.last_change = _start(after(folder.last_change))
        return asyncio.shield(folder.last_change)

    return enqueue


class HandleFolder:
    def __init__(self, js_directory: Any) -> None:
        self.last_change: asyncio.Future[Any] | None = None
        self._js_directory = js_directory
        self._js_lineage = [js_directory]
        """The directory, its parent, and so on."""
        self._js_writable: Any = None
        self._writing: asyncio.Future[Any] | None = None
        self._js_release = js.Promise.withResolvers()

    @_in_order
    async def lock(self, key: str) -> None:
        granted = asyncio.get_running_loop().create_future()

        async def hold(_: Any) -> None:
            granted.set_result(None)
            await self._js_release.promise

        js_hold = create_proxy(hold)
        request = _start(call(js.navigator.locks, "request", key, js_hold))
        request.add_done_callback(lambda _: js_hold.destroy())
        await asyncio.wait([granted, request], return_when=asyncio.FIRST_COMPLETED)
        if request.done():
            request.result()

    @_in_order
    async def names(self) -> list[str]:
        return [name async for name in self._js_directory.keys()]  # noqa: SIM118

    async def locate(self) -> list[str]:
        """The names that lead to the directory, if it is in the origin private file system."""
        try:
            js_root = await js.navigator.storage.getDirectory()
        except JsException:
            return []
        names = list(await js_root.resolve(self._js_directory) or ())
        if names:
            self._js_lineage = [js_root]
        for name in names:
            self._js_lineage.insert(0, await call(self._js_lineage[0], "getDirectoryHandle", name))
        return names

    @_in_order
    async def neighbours(self) -> list[str]:
        return [
            "../" * height + js_handle.name
            for height, js_folder in enumerate(self._js_lineage)
            async for js_handle in js_folder.values()
            if js_handle.kind == "file"
        ]

    async def kind(self, name: str) -> str:
        kind, _ = await _look_up(self._js_directory, name)
        return kind

    async def file(self, path: str) -> Any:
        *ups, name = path.split("/")
        kind, js_handle = await _look_up(self._js_lineage[len(ups)], name)
        return await js_handle.getFile() if kind == "file" else None

    @_in_order
    async def create(self, name: str) -> None:
        js_handle = await call(self._js_directory, "getFileHandle", name, js.Object(create=True))
        self._js_writable = await call(js_handle, "createWritable")

    @_in_order
    async def write(self, js_bytes: Any) -> None:
        """Waits only for the write before, so the next block is read while this one is stored."""
        if self._writing:
            await self._writing
        self._writing = _start(call(self._js_writable, "write", js_bytes))

    @_in_order
    async def finish(self) -> None:
        if self._writing:
            await self._writing
        await call(self._js_writable, "close")

    @_in_order
    async def rename(self, name: str, new_name: str) -> None:
        js_handle = await call(self._js_directory, "getFileHandle", name)
        await call(js_handle, "move", self._js_directory, new_name)

    @_in_order
    async def remove(self, name: str) -> None:
        try:
            await call(self._js_directory, "removeEntry", name)
        except JsException as error:
            if error.name != "NotFoundError":
                raise

    @_in_order
    async def close(self, temporary: Collection[str]) -> None:
        try:
            if self._js_writable is not None:
                with suppress(JsException):
                    await call(self._js_writable, "abort")
            for name in temporary:
                with suppress(JsException):
                    await call(self._js_directory, "removeEntry", name)
        finally:
            self._js_release.resolve()


def _start(work: Coroutine[Any, Any, Any]) -> asyncio.Future[Any]:
    """A task whose failure is not logged, since nobody may be waiting for it any more."""
    task = asyncio.ensure_future(work)
    task.add_done_callback(lambda _: task.cancelled() or task.exception())
    return task


async def _look_up(js_folder: Any, name: str) -> tuple[str, Any]:
    try:
        return "file", await call(js_folder, "getFileHandle", name)
    except JsException as error:
        if error.name not in ("NotFoundError", "TypeMismatchError"):
            raise
        return "absent" if error.name == "NotFoundError" else "other", None
