"""Runs the model, or the part of it that one value needs, and keeps what came out."""

from collections.abc import Awaitable, Callable, Iterator
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

import onnxfs
from explorer import feeds, values


class Runner:
    """Holds one session at a time, since each has its own copy of the weights."""

    def __init__(self, model: onnxfs.Model, load_ort: Callable[[], Awaitable[Any]]) -> None:
        self.outputs: list[tuple[str, NDArray[Any]]] = []
        self._model = model
        self._load_ort = load_ort
        self._sessions: dict[str, onnxfs.Session] = {}

    async def run(self, entries: list[dict[str, str]], until: str) -> dict[str, Any]:
        """`entries` has the form's fields for each of the whole model's inputs."""
        by_name = {value.name: e for value, e in zip(self._model.inputs, entries, strict=True)}
        if until:
            with self._model.extract(outputs=[until]) as part:
                return await self._run(part, by_name, until)
        return await self._run(self._model, by_name, until)

    def close(self) -> None:
        while self._sessions:
            self._sessions.popitem()[1].close()

    async def _run(
        self, model: onnxfs.Model, entries: dict[str, dict[str, str]], until: str
    ) -> dict[str, Any]:
        arrays = feeds.build(model.inputs, entries)
        if until not in self._sessions:
            self.close()
            self._sessions[until] = await model.session_async(ort=await self._load_ort(), lazy=True)
        session = self._sessions[until]
        started = perf_counter()
        results = await session.run_async(None, arrays)
        seconds = perf_counter() - started
        named = zip((output.name for output in session.get_outputs()), results, strict=True)
        self.outputs = [output for pair in named for output in _arrays(*pair)]
        return {"seconds": seconds, "outputs": [values.output(*pair) for pair in self.outputs]}


def _arrays(name: str, result: Any) -> Iterator[tuple[str, NDArray[Any]]]:
    """A sequence of tensors, whose shapes may differ, is an output for each."""
    if isinstance(result, list) and result and isinstance(result[0], np.ndarray):
        yield from ((f"{name}[{at}]", array) for at, array in enumerate(result))
    else:
        yield name, np.asarray(result)
