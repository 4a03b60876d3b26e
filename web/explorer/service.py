"""Carries out the page's calls, each as a task that the page can cancel."""

import asyncio
import traceback
from collections.abc import Awaitable, Callable
from time import perf_counter
from typing import Any

import onnxfs
from explorer import describe, feeds, values
from explorer.problems import InputError, explain
from explorer.traffic import Traffic


class Service:
    """One open model at a time."""

    def __init__(
        self, post: Callable[[dict[str, Any]], None], load_ort: Callable[[], Awaitable[Any]]
    ) -> None:
        self._post = post
        self._load_ort = load_ort
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._traffic = Traffic(post)
        self._opened: onnxfs.Model | None = None
        self._session: onnxfs.Session | None = None

    def start(self, call: int, method: str, arguments: dict[str, Any]) -> None:
        task = self._tasks[call] = asyncio.ensure_future(self._answer(call, method, arguments))
        task.add_done_callback(lambda _: self._end(call))

    def cancel(self, call: int) -> None:
        if task := self._tasks.get(call):
            task.cancel()

    async def open_address(self, address: str, token: str = "") -> dict[str, Any]:
        headers = {"Authorization": f"Bearer {token}"} if token else None
        model = await self._open(address, headers=headers)
        return model | {"link": describe.shareable(address)}

    async def open_files(self, files: dict[str, Any], name: str = "") -> dict[str, Any]:
        """The model among the user's files or, if there are several, their names to choose from."""
        names = [name] if name else describe.models_among(files)
        if len(names) > 1:
            return {"choices": names}
        if not names:
            raise InputError("There is no .onnx file among these. Choose a model, or its folder.")
        return await self._open(names[0], files=files)

    async def summarise(self, key: str) -> dict[str, Any]:
        return values.summary(await self._model.tensors[key].summary_async(bins=values.BINS))

    async def peek(self, key: str, index: str | None = None) -> dict[str, str]:
        """The values at an index as typed, by default those of the first corner."""
        tensor = self._model.tensors[key]
        index = values.corner(tensor.shape) if index is None else index
        array = await tensor.numpy_async(values.parse_index(index))
        return {"index": index, "text": values.text(array)}

    async def verify(self) -> list[dict[str, str]]:
        return [explain(problem) for problem in await self._model.verify_async()]

    async def run(self, inputs: list[dict[str, str]]) -> dict[str, Any]:
        model = self._model
        pairs = zip(model.inputs, inputs, strict=True)
        arrays = {value.name: feeds.build(value, **entry) for value, entry in pairs}
        if self._session is None:
            self._session = await model.session_async(ort=await self._load_ort())
        started = perf_counter()
        results = await self._session.run_async(None, arrays)
        seconds = perf_counter() - started
        names = (output.name for output in self._session.get_outputs())
        return {"seconds": seconds, "outputs": list(map(values.output, names, results))}

    async def save(self, name: str, embed: bool) -> list[tuple[str, Any]]:
        return list((await onnxfs.save_blobs_async(self._model, name, embed=embed)).items())

    @property
    def _model(self) -> onnxfs.Model:
        if self._opened is None:
            raise InputError("No model is open. Open one first.")
        return self._opened

    async def _open(self, source: str, **options: Any) -> dict[str, Any]:
        self._close()
        traffic = self._traffic = Traffic(self._post)
        self._opened = await onnxfs.open_async(
            source, progress=traffic.record, file_system=False, **options
        )
        traffic.lay_out(self._opened)
        return describe.model(self._opened, traffic)

    def _close(self) -> None:
        self._traffic.stop()
        for resource in (self._session, self._opened):
            if resource is not None:
                resource.close()
        self._session = self._opened = None

    async def _answer(self, call: int, method: str, arguments: dict[str, Any]) -> None:
        try:
            reply = {"result": await getattr(self, method)(**arguments)}
        except Exception as error:
            if not isinstance(error, (onnxfs.Error, InputError)):
                traceback.print_exc()
            reply = {"problem": explain(error)}
        self._traffic.flush()
        self._post({"call": call, **reply})

    def _end(self, call: int) -> None:
        if self._tasks.pop(call).cancelled():
            self._post({"call": call})
