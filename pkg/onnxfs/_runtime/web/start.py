"""Starts onnxruntime-web, and chooses between its CPU module and its public API."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urljoin

import js
import pyodide_js
from pyodide.ffi import JsException, to_js

from onnxfs._base import host
from onnxfs._base.messages import quote, without_secrets
from onnxfs._base.meter import Meter
from onnxfs._base.waiting import together, wait_for
from onnxfs._io.browser import scripts
from onnxfs._io.opener import Opener
from onnxfs._io.options import Options
from onnxfs._open.load import Request
from onnxfs._runtime.failures import engine_error
from onnxfs._runtime.trivial_model import trivial_model
from onnxfs._runtime.web.options import provider_names, to_javascript
from onnxfs._runtime.web.tensors import Store
from onnxfs.errors import Error, MissingPackageError

if TYPE_CHECKING:
    from onnxfs._io.cache.cache import CacheSetting

VERSION = "1.31.1"
"""The release that is tested, and so the only one whose CPU module is called directly."""

CDN = f"https://cdn.jsdelivr.net/npm/onnxruntime-web@{VERSION}/dist/"

_CPU_BUILD = "ort.wasm.bundle.min.mjs"
_WASM_OF = {
    _CPU_BUILD: "ort-wasm-simd-threaded.wasm",
    "ort.webgpu.bundle.min.mjs": "ort-wasm-simd-threaded.asyncify.wasm",
    "ort.all.bundle.min.mjs": "ort-wasm-simd-threaded.jsep.wasm",
}
_SPECIAL_BUILD = re.compile(r"/ort\.(jspi|webgpu|webgl|all)\.[^/]*$")


class Backend(NamedTuple):
    """A started runtime."""

    store: Store
    js_ort: Any = None
    """The public API, or None for the CPU module."""
    js_read_blobs: Any = None

    @property
    def blocks(self) -> bool:
        """Whether loading and running return at once, and not as promises."""
        return self.js_ort is None


_modules: dict[str, Backend] = {}
"""By the URL of the build beside each."""

_started: dict[str | None, Backend] = {}
"""The same, by what `ort=` said. Under None is the first that was started."""

_api_stores: list[Store] = []


async def start(
    ort: Any, options: dict[str, Any], cache: CacheSetting = False, *, use_global: bool = True
) -> Backend:
    """For a CPU module that has been started before, this does not wait."""
    if isinstance(ort, Backend):
        return ort
    ort = ort or os.environ.get("ONNXFS_ORT_URL") or None
    if ort is None and use_global and hasattr(getattr(js, "ort", None), "InferenceSession"):
        ort = js.ort
    if not (ort is None or isinstance(ort, str)):
        if not hasattr(ort, "InferenceSession"):
            raise TypeError("ort= takes the onnxruntime-web module, or its URL.")
        return await _through_api(ort, options)
    build = _build_for(provider_names(options))
    if build == _CPU_BUILD and ort in _started:
        return _started[ort]
    files = _Files(await scripts.load(__file__, "start.js"), cache)
    try:
        url = await files.locate(ort, build)
        if build == _CPU_BUILD and (backend := await _cpu_module(files, url, options)):
            _started.setdefault(None, backend)
            return _started.setdefault(ort, backend)
        js_ort = await files.import_api(url)
    except JsException as error:
        raise _missing(ort, error) from None
    return await _through_api(js_ort, options)


class _Files:
    """Gets the runtime's files: through the cache, or without one as the host does best."""

    def __init__(self, js_start: Any, cache: CacheSetting) -> None:
        self._js_start = js_start
        self._cache = cache

    async def locate(self, given: str | None, build: str) -> str:
        places = host.page_url(), CDN, pyodide_js._api.config.indexURL
        return str(await wait_for(partial(self._js_start.locate, given, build, *places)))

    async def release_of(self, url: str) -> str | None:
        if url.startswith(CDN):
            return VERSION
        (js_bytes,) = await self._fetched(url)
        release: str | None = await wait_for(partial(self._js_start.releaseOf, url, js_bytes))
        return release

    async def make_module(self, beside: str, threads: int) -> Any:
        urls = [urljoin(beside, f"ort-wasm-simd-threaded.{kind}") for kind in ("mjs", "wasm")]
        js_files = await self._fetched(*urls)
        return await wait_for(partial(self._js_start.makeModule, *urls, threads, *js_files))

    async def import_api(self, url: str) -> Any:
        """Only a bundle of the tested release is known to need no file but its WebAssembly."""
        wasm_url = js_script = js_wasm = None
        wasm = _WASM_OF.get(url.rpartition("/")[2])
        if self._cache and wasm:
            with suppress(Error):  # Importing it will say what to do.
                if await self.release_of(url) == VERSION:
                    wasm_url = urljoin(url, wasm)
                    js_script, js_wasm = await self._fetched(url, wasm_url)
        return await wait_for(partial(self._js_start.importApi, url, js_script, wasm_url, js_wasm))

    async def _fetched(self, *urls: str) -> list[Any]:
        """Each file's bytes, or None where JavaScript is to fetch it."""

        async def one(url: str) -> Any:
            if not (self._cache and url.startswith("http")):
                return None
            from onnxfs._open.whole_file import read_whole

            opener = Opener(Meter(), Options(cache=self._cache))
            return to_js(await read_whole(Request(url, None, None, opener)))

        return await together([one(url) for url in urls], len(urls))


async def _cpu_module(files: _Files, url: str, options: dict[str, Any]) -> Backend | None:
    """The module beside the build at `url`, if it is there and of the tested release."""
    if url not in _modules and not _SPECIAL_BUILD.search(url):
        threads = int(os.environ.get("ONNXFS_ORT_THREADS") or options.get("intraOpNumThreads", 0))
        with suppress(JsException, Error):
            if await files.release_of(url) == VERSION:
                js_wasm = await files.make_module(url, max(threads, 0))
                js_script = await scripts.load(__file__, "cpu_module.js")
                store = Store(js_script.store(js_wasm, pyodide_js._module))
                _modules.setdefault(url, Backend(store, None, js_script.readBlobs))
    return _modules.get(url)


async def _through_api(js_ort: Any, options: dict[str, Any]) -> Backend:
    js_script = await scripts.load(__file__, "public_api.js")
    if not _api_stores:
        _api_stores.append(Store(js_script.store(pyodide_js._module)))
    warm_up = partial(js_script.warmUp, js_ort, to_js(trivial_model()), to_javascript(options))
    try:
        await wait_for(warm_up)
    except JsException as error:
        raise engine_error("load", error.message) from None
    return Backend(_api_stores[0], js_ort)


def _build_for(providers: list[str]) -> str:
    """The smallest build that has them."""
    if "webgl" in providers:
        return "ort.all.bundle.min.mjs"
    return _CPU_BUILD if {"wasm", "cpu"}.issuperset(providers) else "ort.webgpu.bundle.min.mjs"


def _missing(given: str | None, error: JsException) -> MissingPackageError:
    # The browser's own message would repeat the URL, query and all.
    in_node = host.runtime() == "node"
    place = quote(without_secrets(given)) if given else "this host" if in_node else quote(CDN)
    remedy = "Run `npm install onnxruntime-web`" if in_node else "Serve its dist folder"
    return MissingPackageError(
        f"onnxruntime-web cannot be imported from {place} ({error.name}). {remedy}, "
        "and give the module or its URL as ort=, or the URL in ONNXFS_ORT_URL."
    )
