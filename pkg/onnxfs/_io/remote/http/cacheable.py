"""What the cache needs of an HTTP file, beyond reading it."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from hashlib import sha256

from onnxfs._base import platform
from onnxfs._base.limits import MIB
from onnxfs._io.cache.store import digest
from onnxfs._io.remote.http.pinned import plain_length
from onnxfs._io.remote.http.source import HttpSource
from onnxfs._io.remote.origin import Selectors
from onnxfs._io.remote.source import blocks

_FRAMING_HEADERS = ("content-length", "transfer-encoding")


class CacheableHttpSource(HttpSource):
    """Can be found in the cache without a download, and give up early on a host that is down."""

    async def cache_group(self) -> str | None:
        if self.version or not (self.is_local and self._file.may_be_cached):
            return await super().cache_group()
        # No header names this version, but it is all here, so its bytes can.
        content = sha256()
        for offset, block in blocks(0, self.size, MIB):
            await self.read([(offset, block)])
            content.update(block)
        return digest(repr((self.label, content.hexdigest())))

    @property
    def selectors(self) -> Selectors:
        address = self._file.route.address
        headers = self._client.given_headers(address)
        # On the Hub a token grants access, and never chooses the file.
        if address.is_on_hub:
            headers.pop("authorization", None)
        return Selectors(address.unsigned_query, repr(sorted(headers.items())))

    def set_fail_fast(self, fails_fast: bool) -> None:
        self._file.route.fails_fast = fails_fast

    async def pin_download(self, size: int, is_held: Callable[[str], bool]) -> None:
        await self._connections.use(self._pin_by_headers(size, is_held))

    async def _pin_by_headers(self, size: int, is_held: Callable[[str], bool]) -> None:
        file = self._file
        with closing(await file.get(None)) as reply:
            has_size = reply.status == 200 and plain_length(reply) in (None, size)
            # A body that only the connection's end delimits may have been cut when it was kept.
            # `fetch` does not show how a body is delimited.
            is_framed = platform.IN_EMSCRIPTEN or any(map(reply.header, _FRAMING_HEADERS))
        version = file.version(size)
        if has_size and is_framed and file.may_be_cached and version and is_held(version):
            file.size = size
        else:
            file.identity = None
