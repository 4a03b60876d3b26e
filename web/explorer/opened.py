"""What the page can ask about an open model."""

from collections.abc import Awaitable, Callable
from typing import Any

import numpy as np

import onnxfs
from explorer import describe, downloads, graph, problems, values
from explorer.runner import Runner
from explorer.traffic import Traffic
from onnxfs import read_widened_async

_MOST_PROBED = 4
"""Remote data files to look for on opening. Each costs a request."""


class OpenedModel:
    """A `key` is the name of one of its tensors, or the number of an output of the last run."""

    def __init__(
        self, model: onnxfs.Model, traffic: Traffic, load_ort: Callable[[], Awaitable[Any]]
    ) -> None:
        self.traffic = traffic
        self._model = model
        self._tensors = describe.named_tensors(model)
        self._runner = Runner(model, load_ort)
        self._summaries: dict[str, onnxfs.Summary] = {}

    async def check_files(self) -> list[dict[str, Any]]:
        """What is wrong with the data files, as far as it shows without reading a weight."""
        tensors = sorted(self._tensors.values(), key=lambda t: (t.offset or 0) + t.nbytes)
        last = {tensor.location: tensor for tensor in tensors if tensor.location is not None}
        errors = []
        for tensor in list(last.values())[: _MOST_PROBED if self.traffic.is_remote else None]:
            try:
                await read_widened_async(tensor, slice(0) if tensor.ndim else None)
            except onnxfs.Error as error:
                errors.append(error)
        return problems.grouped(errors)

    async def summarise(self, key: str | int) -> dict[str, Any]:
        if not isinstance(key, str):
            return values.summary(onnxfs.Summary.of(self._runner.outputs[key][1], bins=values.BINS))
        if key not in self._summaries:
            self._summaries[key] = await self._tensors[key].summary_async(bins=values.BINS)
        return values.summary(self._summaries[key])

    async def peek(self, key: str | int, index: str | None = None) -> dict[str, str]:
        """The values at an index as typed. By default those that are cheap to get and to show."""
        if isinstance(key, str):
            tensor = self._tensors[key]
            index = values.corner(tensor.shape) if index is None else index
            text = values.text(await read_widened_async(tensor, values.parse_index(index)))
        else:
            array = self._runner.outputs[key][1]
            index = values.all_or_corner(array.shape) if index is None else index
            text = values.text(np.asarray(array[values.parse_index(index)]))
        return {"index": index, "text": text}

    async def around(self, value: str) -> dict[str, Any]:
        return graph.around(self._model, value)

    async def verify(self) -> list[dict[str, Any]]:
        return problems.grouped(await self._model.verify_async())

    async def run(self, inputs: list[dict[str, str]], until: str) -> dict[str, Any]:
        return await self._runner.run(inputs, until)

    async def save(self, name: str, embed: bool) -> dict[str, Any]:
        return await downloads.of_model(self._model, name, embed=embed)

    async def save_part(self, value: str) -> dict[str, Any]:
        with self._model.extract(outputs=[value]) as part:
            name = f"up-to-{value.strip('/')}"
            return await downloads.of_model(part, name, embed=downloads.fits_one_file(part))

    async def save_output(self, key: int) -> dict[str, Any]:
        name, array = self._runner.outputs[key]
        return downloads.of_array(array, name)

    def close(self) -> None:
        self.traffic.is_shown = False
        self._runner.close()
        self._model.close()
