"""Tensors on onnxruntime-web's side, which Python knows by number."""

from __future__ import annotations

import json
from functools import partial
from math import prod
from typing import Any

import numpy as np

from onnxfs._base import dtypes
from onnxfs._base.dtypes import DataType
from onnxfs._base.lifetime import Finalizer
from onnxfs._base.memory import Array
from onnxfs._base.waiting import wait_for
from onnxfs._format.packing import to_array
from onnxfs._runtime.engine import Resident


class Store:
    """The tensors of one runtime. Each look-up on a proxy costs, so its methods are kept."""

    def __init__(self, js_store: Any) -> None:
        self.js_store = js_store
        self.js_read, self.js_release = js_store.read, js_store.release
        self._next_id = 0

    def reserve(self, count: int) -> list[WebTensor]:
        """Tensors with consecutive numbers, for a run to fill."""
        first = self._next_id
        self._next_id += count
        return [WebTensor(self, number) for number in range(first, first + count)]


class WebTensor(Finalizer, Resident):
    """The runtime frees it when its last reference goes."""

    def __init__(self, store: Store, number: int) -> None:
        self.store = store
        self.number = number
        self.release = partial(store.js_release, number)

    def describe(self) -> tuple[DataType, tuple[int, ...]]:
        code, shape = json.loads(self.store.js_store.describe(self.number))
        return dtypes.from_code(code), tuple(shape)

    async def read(self) -> Array:
        await self.download()
        return self.copy(*self.describe())

    async def download(self) -> None:
        """Bring it to the CPU, if it is on a device."""
        if (js_pending := self.store.js_store.download(self.number)) is not None:
            await wait_for(lambda: js_pending)

    def copy(self, type_: DataType, shape: tuple[int, ...]) -> Array:
        if type_ is dtypes.STRING:
            strings = json.loads(self.store.js_store.strings(self.number))
            return np.array(strings, object).reshape(shape)
        if type_.bits < 8:
            packed = self._fill(np.empty(type_.packed_size(prod(shape)), np.uint8))
            return to_array(packed.data, type_, shape)
        return self._fill(np.empty(shape, dtypes.to_numpy(type_)))

    def _fill(self, array: Array) -> Array:
        self.store.js_read(self.number, address_of(array), array.nbytes)
        return array


def address_of(array: Array) -> int:
    address: int = array.__array_interface__["data"][0]
    return address
