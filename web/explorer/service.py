"""Carries out the page's calls, each as a task that the page can cancel."""

import asyncio
import traceback
from collections.abc import Awaitable, Callable
from typing import Any

import onnxfs
from explorer import addresses, describe
from explorer.opened import OpenedModel
from explorer.problems import InputError, explain
from explorer.traffic import Traffic


class Service:
    """One model is shown at a time. It stays until the page adopts another that has opened."""

    def __init__(
        self, post: Callable[[dict[str, Any]], None], load_ort: Callable[[], Awaitable[Any]]
    ) -> None:
        self._post = post
        self._load_ort = load_ort
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._shown: OpenedModel | None = None
        self._next: OpenedModel | None = None

    def start(self, call: int, method: str, arguments: dict[str, Any]) -> None:
        task = self._tasks[call] = asyncio.ensure_future(self._answer(call, method, arguments))
        task.add_done_callback(lambda _: self._end(call))

    def cancel(self, call: int) -> None:
        if task := self._tasks.get(call):
            task.cancel()

    async def open_address(
        self, address: str, token: str = "", files: dict[str, Any] | None = None
    ) -> dict[str, Any]:
        addresses.check(address)
        headers = {"Authorization": f"Bearer {token}"} if token else None
        model = await self._open(address, headers=headers, files=files)
        return model | {"link": addresses.shareable(address)}

    async def open_files(self, files: dict[str, Any], name: str = "") -> dict[str, Any]:
        """The model among the user's files or, if there are several, their names to choose from."""
        names = [name] if name else describe.models_among(files)
        if len(names) > 1:
            return {"choices": names}
        if not names:
            raise InputError(
                "There is no .onnx file among these. Choose the model together with its data "
                "files, under the names that it knows them by, or choose their folder."
            )
        return await self._open(names[0], files=files) | {"path": names[0]}

    async def adopt(self) -> None:
        """Show the model that was opened last."""
        await self.close()
        self._shown, self._next = self._next, None
        if self._shown:
            self._shown.traffic.is_shown = True

    async def close(self) -> None:
        if self._shown:
            self._shown.close()
        self._shown = None

    async def _open(self, source: str, **options: Any) -> dict[str, Any]:
        traffic = Traffic(self._post, is_shown=not self._shown)
        try:
            model = await onnxfs.open_async(
                source, progress=traffic.record, file_system=False, **options
            )
        finally:
            traffic.is_shown = False
        traffic.lay_out(model)
        if self._next:
            self._next.close()
        self._next = OpenedModel(model, traffic, self._load_ort)
        return describe.model(model, traffic)

    async def _answer(self, call: int, method: str, arguments: dict[str, Any]) -> None:
        try:
            owner = self if hasattr(self, method) else self._shown
            if owner is None:
                raise InputError("No model is open. Open one first.")
            reply = {"result": await getattr(owner, method)(**arguments)}
        except Exception as error:
            if not isinstance(error, (onnxfs.Error, InputError, LookupError)):
                traceback.print_exc()
            reply = {"problem": explain(error)}
        if self._shown:
            self._shown.traffic.flush()
        self._post({"call": call, **reply})

    def _end(self, call: int) -> None:
        if self._tasks.pop(call).cancelled():
            self._post({"call": call})
