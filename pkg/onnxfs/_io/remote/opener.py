"""Opens URLs for one model: HTTP by our own rules, any other scheme through fsspec."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from onnxfs._base.locks import cached_property
from onnxfs._base.meter import Meter
from onnxfs._io.directory import Directory
from onnxfs._io.options import Options
from onnxfs._io.place import Place
from onnxfs._io.remote.http.address import Address, is_http
from onnxfs._io.remote.http.client import Client
from onnxfs._io.remote.http.source import HttpSource
from onnxfs._io.remote.source import RemoteSource
from onnxfs._io.source import Source

if TYPE_CHECKING:
    from onnxfs._io.cache.cache import Cache
    from onnxfs._io.remote.visit import Visit


class RemoteOpener:
    """What a model's remote files share: connections, credentials and the cache."""

    def __init__(self, meter: Meter, options: Options) -> None:
        self._meter = meter
        self._options = options
        # With a cache, each file is first asked for its version, which is a pass of its own.
        single_pass = options.single_pass and not options.cache
        self._client = Client(meter, options.headers or {}, single_pass=single_pass)
        self._client.warns_of_downloads = not options.whole_file

    def file(self, url: str) -> Place:
        if not is_http(url):
            from onnxfs._io.remote.object_store import Folder

            folder, name = Folder.holding(url)
            return Place(self._from_store(url), name, self.directory(folder.url))
        address = Address.parse(url)
        self._client.claim_headers(address)
        directory = _UrlDirectory(self._from_http, address.parent().join)
        return Place(self._from_http(address), address.name, directory)

    def directory(self, url: str) -> Directory:
        if not is_http(url):
            from onnxfs._io.remote.object_store import Folder

            return _UrlDirectory(self._from_store, Folder(url).join)
        address = Address.parse(url, is_directory=True)
        self._client.claim_headers(address)
        return _UrlDirectory(self._from_http, address.join)

    def close(self) -> None:
        self._client.close()

    @cached_property
    def _cache(self) -> Cache | None:
        if not self._options.cache:
            return None
        from onnxfs._io.cache.cache import open_cache

        return open_cache(self._options.cache)

    @cached_property
    def visit(self) -> Visit | None:
        if not self._cache:
            return None
        from onnxfs._io.remote.visit import Visit

        return Visit(self._cache, self._options)

    def _from_http(self, address: Address, path: str = "") -> Source:
        if not self._cache:
            return RemoteSource(HttpSource(address, self._client), None)
        from onnxfs._io.remote.http.cacheable import CacheableHttpSource

        origin = CacheableHttpSource(address, self._client)
        return RemoteSource(origin, self._cache, self.visit, path)

    def _from_store(self, url: str, path: str = "") -> Source:
        from onnxfs._io.remote.object_store import StoreSource

        return RemoteSource(StoreSource(url, self._meter), self._cache, self.visit, path)


class _UrlDirectory(Directory):
    def __init__(self, open_url: Callable[[Any, str], Source], join: Callable[[str], Any]) -> None:
        self._open_url = open_url
        self._join = join

    async def open(self, path: str) -> Source:
        return self._open_url(self._join(path), path)
