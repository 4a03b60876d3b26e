"""Hands a model to onnxruntime-web. Its weights stay on the JavaScript side throughout."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, cast

import js
import numpy as np
from pyodide.ffi import JsException, to_js

from onnxfs._base import dtypes, host
from onnxfs._base.lifetime import Finalizer
from onnxfs._base.limits import GIB
from onnxfs._base.memory import Array, allocate
from onnxfs._base.messages import quote, without_secrets
from onnxfs._base.ranges import Target
from onnxfs._base.waiting import wait_for
from onnxfs._format import signature
from onnxfs._format.catalog import Catalog
from onnxfs._format.packing import from_array, to_array
from onnxfs._format.signature import ValueInfo
from onnxfs._io.browser import scripts
from onnxfs._io.browser.body import JsBuffer
from onnxfs._runtime.engine import Handoff, Needs, NodeArg, engine_error
from onnxfs._runtime.trivial_model import trivial_model
from onnxfs.errors import MissingPackageError, UnsupportedError

VERSION = "1.31.1"
CDN = f"https://cdn.jsdelivr.net/npm/onnxruntime-web@{VERSION}/dist/"

SHARD_SIZE = GIB
"""Browsers refuse a buffer of 2 GiB, and the runtime an offset of 4 GiB."""

_PROVIDERS = {"CPUExecutionProvider": "wasm", "WebGpuExecutionProvider": "webgpu"}
_OUTPUT_TYPES = frozenset(
    f"tensor({name})"
    for name in (
        *("bool", "string", "float16", "float", "double"),
        *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    )
)
_INPUT_TYPES = _OUTPUT_TYPES | {"tensor(int4)", "tensor(uint4)"}


class WebRuntime:
    def __init__(self, ort: Any, providers: Sequence[Any] | None, options: Any) -> None:
        self.shard_size = SHARD_SIZE
        self._ort, self._providers, self._options = ort, providers, options

    def needs(self, catalog: Catalog) -> Needs:
        for value in signature.inputs(catalog):
            if value.type not in _INPUT_TYPES:
                raise _unsupported(value, "take")
        return Needs()

    def allocator(self, total: int) -> Callable[[int], Target]:
        return JsBuffer.allocate

    async def start(self) -> None:
        self._js_glue = js_glue = await scripts.load(__file__, "glue.js")
        js_providers = _to_js(_web_providers(self._providers))
        self._js_options = js_glue.sessionOptions(_to_js(self._options), js_providers)
        self._js_ort = await _start(js_glue, self._ort, self._js_options)

    async def load(self, handoff: Handoff) -> WebEngine:
        inputs = [*signature.inputs(handoff.catalog), *handoff.added_inputs]
        outputs = signature.outputs(handoff.catalog)
        engine = WebEngine(inputs, outputs, self._js_glue.session(self._js_ort))
        data = [(name, getattr(file, "js_array", file)) for name, file in handoff.files.items()]
        await engine.load(cast("JsBuffer", handoff.stub).js_array, to_js(data), self._js_options)
        return engine


class WebEngine:
    def __init__(self, inputs: list[ValueInfo], outputs: list[ValueInfo], js_session: Any) -> None:
        self.inputs = _described(inputs)
        self.outputs = _described(outputs)
        self.overridable: list[NodeArg] = []
        self._types = {value.name: dtypes.BY_NAME[value.dtype or ""] for value in inputs}
        self._out_of_reach = [value for value in outputs if value.type not in _OUTPUT_TYPES]
        self._js_session = js_session
        self._finalizer: Finalizer | None = Finalizer(js_session.close)

    async def load(self, js_stub: Any, js_data: Any, js_options: Any) -> None:
        try:
            js_input_names = await wait_for(
                partial(self._js_session.load, js_stub, js_data, js_options)
            )
        except BaseException as error:
            self.close()
            if isinstance(error, JsException):
                raise engine_error("load", error.message) from None
            raise
        # The runtime also knows of the inputs that a sparse initializer supplies.
        names = set(js_input_names)
        self.inputs = [arg for arg in self.inputs if arg.name in names]

    async def run(self, names: Sequence[str], feeds: dict[str, Any], options: Any) -> list[Any]:
        for value in self._out_of_reach:
            if value.name in names:
                raise _unsupported(value, "give")
        # Crossing to JavaScript costs by the value, so all but the arrays' bytes go as one text.
        described = [(name, self._types[name].name, array.shape) for name, array in feeds.items()]
        js_data = to_js([self._data(name, array) for name, array in feeds.items()])
        request = json.dumps([names, described])
        try:
            js_results = await wait_for(
                partial(self._js_session.run, request, js_data, _to_js(options))
            )
        except JsException as error:
            raise engine_error("run", error.message) from None
        description, *js_outputs = js_results
        pairs = zip(json.loads(description), js_outputs, strict=True)
        return [_array(type_name, tuple(shape), js_data) for (type_name, shape), js_data in pairs]

    def close(self) -> None:
        self._finalizer = None

    def _data(self, name: str, array: Array) -> Any:
        type_ = self._types[name]
        return list(array.flat) if type_ is dtypes.STRING else from_array(array, type_)


async def _start(js_glue: Any, ort: Any, js_options: Any) -> Any:
    """The runtime's module, with its WebAssembly compiled."""
    ort = ort or os.environ.get("ONNXFS_ORT_URL")
    if not (ort is None or isinstance(ort, str) or hasattr(ort, "InferenceSession")):
        raise TypeError("ort= takes the onnxruntime-web module, or its URL.")
    try:
        js_ort = await wait_for(partial(js_glue.find, ort, js_options, host.page_url(), CDN))
    except JsException as error:
        # The browser's own message would repeat the URL, query and all.
        place = quote(without_secrets(ort)) if ort else "this host" if _in_node() else quote(CDN)
        remedy = "Run `npm install onnxruntime-web`" if _in_node() else "Serve its dist folder"
        raise MissingPackageError(
            f"onnxruntime-web cannot be imported from {place} ({error.name}). {remedy}, "
            "and give the module or its URL as ort=, or the URL in ONNXFS_ORT_URL."
        ) from None
    try:
        await wait_for(partial(js_glue.warmUp, js_ort, to_js(trivial_model()), js_options))
    except JsException as error:
        raise engine_error("load", error.message) from None
    return js_ort


def _in_node() -> bool:
    return host.runtime() == "node"


def _unsupported(value: ValueInfo, verb: str) -> UnsupportedError:
    return UnsupportedError(
        f"{quote(value.name)} is a {value.type}, which onnxruntime-web cannot {verb}. "
        "Export the model with a tensor of a common type there, or run it natively."
    )


def _array(type_name: str, shape: tuple[int, ...], js_data: Any) -> Array:
    type_ = dtypes.BY_NAME[type_name]
    if type_ is dtypes.STRING:
        return np.array(js_data.to_py(), object).reshape(shape)
    raw = allocate(len(js_data))
    js_data.assign_to(raw)
    return to_array(raw, type_, shape)


def _web_providers(providers: Sequence[Any] | None) -> list[Any] | None:
    """onnxruntime's spellings work too: its names, and pairs of a name and its options."""

    def translated(provider: Any) -> Any:
        if isinstance(provider, tuple):
            name, settings = provider
            return {"name": translated(name), **settings}
        return _PROVIDERS.get(provider, provider) if isinstance(provider, str) else provider

    return None if providers is None else list(map(translated, providers))


def _to_js(value: Any) -> Any:
    if value is None:
        return None
    plain = dict(value) if isinstance(value, Mapping) else value
    return to_js(plain, dict_converter=js.Object.fromEntries, create_pyproxies=False)


def _described(values: list[ValueInfo]) -> list[NodeArg]:
    return [NodeArg(value.name, value.type, list(value.shape or ())) for value in values]
