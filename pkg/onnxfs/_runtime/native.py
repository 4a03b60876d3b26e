"""The bridge to onnxruntime."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np

from onnxfs._base import dtypes
from onnxfs._base.arena import Arena
from onnxfs._base.cancellation import checkpoint, on_cancel
from onnxfs._base.dtypes import DataType
from onnxfs._base.memory import address, allocate
from onnxfs._base.optional import require
from onnxfs._base.ranges import Target
from onnxfs._format import signature
from onnxfs._format.catalog import Catalog
from onnxfs._format.packing import from_array, to_array
from onnxfs._runtime.borrowing import BORROW, should_borrow
from onnxfs._runtime.engine import TENSOR_TYPES, Handoff, Needs, NodeArg
from onnxfs._runtime.failures import engine_error
from onnxfs._runtime.metadata import ModelMetadata
from onnxfs._runtime.native_options import can_copy, checked, config_entry, copy_of, run_options

_SUPPLYING = {"add_external_initializers", "add_external_initializers_from_files_in_memory"}
_NEEDING_TABLES = {"add_initializer", "optimized_model_filepath", "ep.context_enable"}


class NativeRuntime:
    """The runtime gets the weights in private memory, so no change to a file can reach it."""

    shard_size = 0
    """With a file to itself, each weight is aligned, which borrowing needs."""

    def __init__(self, ort: Any, providers: Sequence[Any] | None, options: Any) -> None:
        if ort and not hasattr(ort, "InferenceSession"):
            raise TypeError("ort= takes the onnxruntime module. It takes a URL only in Pyodide.")
        self._ort = ort or require("onnxruntime", "Model.session")
        self._providers = providers
        self._options = self._given = checked(options, self._ort.SessionOptions)
        self._needs: Needs | None = None

    def needs(self, catalog: Catalog) -> Needs:
        self._needs = self._needs or self._find_needs(catalog)
        return self._needs

    def _find_needs(self, catalog: Catalog) -> Needs:
        if isinstance(self._options, Mapping) and _SUPPLYING & self._options.keys():
            self._options = copy_of(self._ort, self._options)
        takes_files = can_copy(self._options, signature.opsets(catalog.outline))
        if isinstance(self._options, Mapping):
            return Needs(takes_files, allows_lazy_tables=_NEEDING_TABLES.isdisjoint(self._options))
        from onnxfs._runtime.supplied_weights import supplied_weights

        names, edits = supplied_weights(self._ort, self._options, catalog)
        return Needs(takes_files and not names, edits, names, allows_lazy_tables=False)

    def allocator(self, total: int) -> Callable[[int], Target]:
        return Arena(total).allocate

    async def start(self) -> None:
        """Importing it was all."""

    async def load(self, handoff: Handoff) -> NativeEngine:
        ort, providers, options = self._ort, self._providers, self._options
        own = copy_of(ort, options) if self.needs(handoff.catalog).takes_files else options
        if buffers := list(handoff.files.values()):
            if config_entry(own, BORROW) is None and should_borrow(ort, handoff.catalog, providers):
                own.add_session_config_entry(BORROW, "1")
            sizes = list(map(len, buffers))
            own.add_external_initializers_from_files_in_memory(list(handoff.files), buffers, sizes)
        try:
            session = ort.InferenceSession(bytes(handoff.stub), own, providers)
        except Exception as error:
            raise engine_error("load", str(error)) from None
        # Falling back after a failed run would load the model again, from buffers that are gone.
        session.disable_fallback()
        borrows = config_entry(own, BORROW) == "1"
        return NativeEngine(ort, session, (options, self._given, buffers if borrows else None))


class NativeEngine:
    def __init__(self, ort: Any, session: Any, borrowed: object) -> None:
        self._ort = ort
        self._session = session
        self._borrowed = borrowed
        """What the session points into without holding a reference."""
        self.inputs = _described(session.get_inputs())
        self.outputs = _described(session.get_outputs())
        self.overridable = _described(session.get_overridable_initializers())
        self.providers: list[str] = session.get_providers()
        self._ml_types = {
            arg.name: type_
            for arg in (*self.inputs, *self.overridable, *self.outputs)
            if (type_ := TENSOR_TYPES.get(arg.type)) and type_ in dtypes.ML_TYPES
        }

    def metadata(self) -> ModelMetadata:
        native = self._session.get_modelmeta()
        return ModelMetadata(*(getattr(native, field) for field in ModelMetadata._fields))

    async def run(
        self, names: Sequence[str], feeds: dict[str, Any], options: Any, kept: Sequence[str] = ()
    ) -> list[Any]:
        """On the CPU, arrays pass into and out of onnxruntime uncopied, so those are kept."""
        wanted = list(dict.fromkeys((*names, *kept)))
        # The caller's options may serve other runs, which cancelling this one must not end.
        is_ours = isinstance(options := checked(options, self._ort.RunOptions), Mapping)
        ours = run_options(self._ort, options if is_ours else {})
        try:
            with on_cancel(partial(setattr, ours, "terminate", True)):
                outputs = self._run(wanted, feeds, ours if is_ours else options)
        except Exception as error:
            checkpoint()
            raise engine_error("run", str(error)) from None
        results = dict(zip(wanted, outputs, strict=True))
        # For an output that is also an input, older releases give back the feed's own memory.
        results |= {name: deepcopy(results[name]) for name in results.keys() & feeds.keys()}
        shown = [deepcopy(results[name]) if name in kept else results[name] for name in names]
        return shown + [results[name] for name in kept]

    def close(self) -> None:
        self._session = None

    def _run(self, names: Sequence[str], feeds: dict[str, Any], options: Any) -> list[Any]:
        special = self._ml_types
        if special.keys().isdisjoint(names):
            feeds |= {name: self._value(name, feeds[name]) for name in special if name in feeds}
            return list(self._session.run(names, feeds, options))
        values = {name: self._value(name, feed) for name, feed in feeds.items()}
        results = self._session.run_with_ort_values(names, values, options)
        return [
            _array(result, special[name]) if name in special else result.numpy().copy()
            for name, result in zip(names, results, strict=True)
        ]

    def _value(self, name: str, feed: Any) -> Any:
        """An `OrtValue`, the only form in which onnxruntime takes the types that numpy lacks."""
        if not isinstance(feed, np.ndarray):
            return feed
        if (type_ := self._ml_types.get(name)) is None:
            return self._ort.OrtValue.ortvalue_from_numpy(feed)
        value = self._ort.OrtValue.ortvalue_from_shape_and_type(feed.shape, type_.code)
        if raw := from_array(feed, type_):
            ctypes.memmove(value.data_ptr(), np.asarray(raw).ctypes.data, len(raw))
        return value


def _array(value: Any, type_: DataType) -> Any:
    if raw := allocate(value.tensor_size_in_bytes()):
        ctypes.memmove(address(raw), value.data_ptr(), len(raw))
    return to_array(raw, type_, tuple(value.shape()))


def _described(args: Sequence[Any]) -> list[NodeArg]:
    return [NodeArg(arg.name, arg.type, arg.shape) for arg in args]
