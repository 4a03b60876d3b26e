"""Hands a model to onnxruntime-web. Its weights stay on the JavaScript side throughout.

`cpu_module.js` and `public_api.js` each give a store of tensors, whose sessions have these methods.
Crossing to JavaScript costs by the value, so all but the tensors' bytes cross as JSON.

- `load(stub, files, options)` gives the inputs and the outputs, each as a name, an element type
  and a shape, with null for what is unknown; and the providers in use besides the CPU.
- `run(request, options)` takes the feeds, the outputs' names, the number for the first output, and
  of how many outputs to give the type and shape. A feed is a name and then a tensor's number; or a
  type, a shape, and the strings or the address and size of the bytes in Python's heap.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Sequence
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from pyodide.ffi import JsException, to_js

from onnxfs._base import dtypes, host
from onnxfs._base.driver import is_awaited
from onnxfs._base.lifetime import Finalizer
from onnxfs._base.limits import GIB
from onnxfs._base.messages import quote
from onnxfs._base.ranges import Target
from onnxfs._base.waiting import sleep, wait_for
from onnxfs._format import signature
from onnxfs._format.catalog import Catalog
from onnxfs._format.packing import from_array
from onnxfs._format.signature import ValueInfo
from onnxfs._io.browser.body import JsBuffer
from onnxfs._runtime.engine import TENSOR_TYPES, Handoff, Needs, NodeArg, Resident
from onnxfs._runtime.failures import engine_error
from onnxfs._runtime.metadata import ModelMetadata, metadata_of, overridable
from onnxfs._runtime.web import options as web_options
from onnxfs._runtime.web.start import Backend, start
from onnxfs._runtime.web.tensors import WebTensor, address_of
from onnxfs._runtime.zipmap import zip_maps
from onnxfs.errors import FeedError, UnsupportedError

if TYPE_CHECKING:
    from onnxfs._io.cache.cache import CacheSetting

SHARD_SIZE = GIB
"""Browsers refuse a buffer of 2 GiB, and the runtime an offset of 4 GiB."""

_LONGEST_TURN = 0.03
"""Seconds for which awaited runs that never wait may keep the event loop from its other work."""

_API_OUTPUTS = frozenset(
    f"tensor({name})"
    for name in (
        *("bool", "string", "float16", "float", "double"),
        *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    )
)
_API_INPUTS = _API_OUTPUTS | {"tensor(int4)", "tensor(uint4)"}

# Quicker than `dumps` and `loads`, which shows in the step of a small model.
_encode = json.JSONEncoder(check_circular=False).encode
_decode = json.JSONDecoder().raw_decode


class WebRuntime:
    def __init__(
        self, ort: Any, providers: Sequence[Any] | None, options: Any, cache: CacheSetting
    ) -> None:
        self.shard_size = SHARD_SIZE
        self._ort, self._cache = ort, cache
        self._options = web_options.session_options(options, providers)

    def needs(self, catalog: Catalog) -> Needs:
        _refuse_other_inputs(catalog, TENSOR_TYPES)
        return Needs(graph_edits=zip_maps(catalog)[1])

    def allocator(self, total: int) -> Callable[[int], Target]:
        return JsBuffer.allocate

    async def start(self) -> None:
        self._backend = await start(self._ort, self._options, self._cache)

    async def load(self, handoff: Handoff) -> WebEngine:
        backend = self._backend
        if not backend.blocks:
            _refuse_other_inputs(handoff.catalog, _API_INPUTS)
        js_session = backend.store.js_store.session(backend.js_ort)
        try:
            loaded = await self._load(js_session, handoff)
            return WebEngine(backend, js_session, handoff, *json.loads(loaded))
        except BaseException as error:
            js_session.close()
            if isinstance(error, JsException):
                raise engine_error("load", error.message) from None
            raise

    async def _load(self, js_session: Any, handoff: Handoff) -> Any:
        backend, files = self._backend, handoff.files
        blobs = {name: file for name, file in files.items() if not isinstance(file, JsBuffer)}
        js_files = to_js([(name, blobs.get(name) or files[name].js_view()) for name in files])
        if blobs and backend.blocks and host.runtime() != "worker":
            js_files = await wait_for(partial(backend.js_read_blobs, js_files))
        js_stub = cast("JsBuffer", handoff.stub).js_view()
        load = partial(js_session.load, js_stub, js_files, web_options.to_javascript(self._options))
        return load() if backend.blocks else await wait_for(load)


class WebEngine:
    def __init__(
        self,
        backend: Backend,
        js_session: Any,
        handoff: Handoff,
        found_inputs: list[Any],
        found_outputs: list[Any],
        devices: list[str],
    ) -> None:
        catalog = handoff.catalog
        inputs = [*signature.inputs(catalog), *handoff.added_inputs]
        # The runtime also knows of the inputs that a sparse initializer supplies.
        required = {name for name, _, _ in found_inputs}
        self.inputs = _described([each for each in inputs if each.name in required], found_inputs)
        self.outputs = _described(signature.outputs(catalog), found_outputs)
        self.overridable = _described(overridable(catalog), []) if backend.blocks else []
        spelled = {web: native for native, web in web_options.PROVIDERS.items()}
        self.providers = [spelled.get(name, name) for name in (*devices, "wasm")]

        self._outline = catalog.outline
        self._zip_maps = zip_maps(catalog)[0]
        self._types = {
            arg.name: TENSOR_TYPES.get(arg.type, dtypes.UNDEFINED)
            for arg in (*self.inputs, *self.overridable)
        }
        output_types = TENSOR_TYPES if backend.blocks else _API_OUTPUTS
        self._unsupported_outputs = {
            arg.name: arg.type
            for arg in self.outputs
            if arg.type not in output_types and arg.name not in self._zip_maps
        }
        self._store, self._blocks = backend.store, backend.blocks
        self._js_run = js_session.run
        self._turn_ends = 0.0
        self._finalizer = Finalizer(js_session.close)

    def metadata(self) -> ModelMetadata:
        return metadata_of(self._outline)

    async def run(
        self, names: Sequence[str], feeds: dict[str, Any], options: Any, kept: Sequence[str] = ()
    ) -> list[Any]:
        wanted = list(dict.fromkeys((*names, *kept)))
        for name, type_ in self._unsupported_outputs.items():
            if name in wanted:
                raise _unsupported(name, type_, "give")
        sources = wanted
        if zipped := self._zip_maps:
            sources = [zipped[name].scores if name in zipped else name for name in wanted]
        described: list[tuple[Any, ...]] = []
        alive = []  # JavaScript gets only the addresses of these.
        for name, feed in feeds.items():
            if type(feed) is WebTensor and feed.store is self._store:
                described.append((name, feed.number))
            else:
                array = await feed.read() if isinstance(feed, Resident) else feed
                laid_out, description = self._laid_out(name, array)
                alive.append(laid_out)
                described.append(description)
        tensors = self._store.reserve(len(wanted))
        request = _encode((described, sources, tensors[0].number, len(set(names))))
        reply = await self._call(request, options)

        results: dict[str, Any] = {}
        for name, tensor, (code, shape) in zip(wanted, tensors, _decode(reply)[0], strict=False):
            if not self._blocks:
                await tensor.download()
            array = tensor.copy(dtypes.from_code(code), tuple(shape))
            results[name] = zipped[name].apply(array) if name in zipped else array
        outputs = [results[name] for name in names]
        if kept:
            outputs += map(dict(zip(wanted, tensors, strict=True)).__getitem__, kept)
        return outputs

    def close(self) -> None:
        self._finalizer.release()

    async def _call(self, request: str, options: Any) -> Any:
        if options is not None:
            options = web_options.to_javascript(web_options.run_options(options))
        try:
            if not self._blocks:
                return await wait_for(partial(self._js_run, request, options))
            reply = self._js_run(request, options)
        except JsException as error:
            raise engine_error("run", error.message) from None
        if is_awaited.get() and monotonic() > self._turn_ends:
            await sleep(0)
            self._turn_ends = monotonic() + _LONGEST_TURN
        return reply

    def _laid_out(self, name: str, array: Any) -> tuple[Any, tuple[Any, ...]]:
        type_, shape = self._types[name], array.shape
        if type_ is dtypes.STRING:
            strings = list(array.flat)
            if any("\0" in string for string in strings):
                raise FeedError(
                    f"Input {quote(name)} holds a NUL, where onnxruntime-web cuts text."
                )
            return array, (name, type_.code, shape, strings)
        if type_.bits < 8:
            array = np.asarray(from_array(array, type_))
        return array, (name, type_.code, shape, address_of(array), array.nbytes)


def _refuse_other_inputs(catalog: Catalog, types: Collection[str]) -> None:
    for value in signature.inputs(catalog):
        if value.type not in types:
            raise _unsupported(value.name, value.type, "take")


def _unsupported(name: str, type_: str, verb: str) -> UnsupportedError:
    return UnsupportedError(
        f"{quote(name)} is a {type_}, which onnxruntime-web cannot {verb}. "
        "Export the model with a tensor of a common type there, or run it natively."
    )


def _described(values: list[ValueInfo], found: list[Any]) -> list[NodeArg]:
    """What the runtime `found` comes first, since it shows what was inferred or overridden."""
    types = {name: f"tensor({dtypes.from_code(code).onnx_name})" for name, code, _ in found if code}
    shapes = {name: shape for name, _, shape in found}
    return [
        NodeArg(name, types.get(name, spelled), shapes.get(name) or list(shape or ()))
        for name, _, shape, spelled in values
    ]
