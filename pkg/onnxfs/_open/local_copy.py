"""Opens a model for a job that needs all of it, but in no particular order."""

from __future__ import annotations

from contextlib import closing
from typing import TYPE_CHECKING

from onnxfs._base import platform
from onnxfs._base.driver import is_awaited
from onnxfs._base.limits import MIB
from onnxfs._base.memory import allocate
from onnxfs._format.catalog import Catalog
from onnxfs._io.source import Source
from onnxfs._open.load import Request, open_with
from onnxfs._open.scan import guard_download, scan_local
from onnxfs._read.files import Files
from onnxfs.errors import FormatError

if TYPE_CHECKING:
    from onnxfs._io.remote.source import RemoteSource


async def open_copied(request: Request) -> tuple[Catalog, Files]:
    """A remote model file streams once into a temporary one. Data files stay where they are.

    Listing it first would add round trips, and save no bytes.
    """
    copies: list[Source] = []

    async def copy_and_scan(source: RemoteSource) -> Catalog:
        from onnxfs._open.prefetch.prefetcher import scan_remote

        source.origin.guard = guard_download
        # In Pyodide the copy is a Blob, and reading one takes the event loop.
        if platform.IN_EMSCRIPTEN and not (is_awaited.get() or platform.can_suspend()):
            return await scan_remote(source)
        try:
            async with source.streaming(0):
                if source.origin.is_local:
                    return await scan_local(source)
                copies.append(await _copy(source))
            return await scan_local(copies[0])
        except FormatError:
            if not source.origin.may_be_compressed:
                raise
            # The browser may be decompressing the file unseen. Only a short range shows that.
            while copies:
                copies.pop().close()
            return await scan_remote(source)

    try:
        catalog, files = await open_with(request, copy_and_scan)
    except BaseException:
        for copy in copies:
            copy.close()
        raise
    if copies:
        files.model = copies[0]
        # Reading the copy is not progress, so it has a meter of its own.
        request.opener.meter.expect(files.external_size)
    return catalog, files


async def _copy(source: RemoteSource) -> Source:
    from onnxfs._io.remote.http.download import new_spool

    source.meter.expect(source.size)
    buffer = allocate(min(source.block_size, source.size))
    with closing(new_spool(source.label)) as spool:
        # A short first block, so that what is no model is refused early.
        offset, length = 0, MIB
        while offset < source.size:
            block = buffer[: min(length, source.size - offset)]
            await source.read([(offset, block)])
            spool.append(block)
            if not offset and len(block) < source.size:
                with closing(spool.source()) as so_far:
                    await guard_download(so_far, True)
            offset, length = offset + len(block), len(buffer)
        return spool.source()
