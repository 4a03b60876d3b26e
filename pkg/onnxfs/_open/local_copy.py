"""Opens a model for a job that needs all of it, but in no particular order."""

from __future__ import annotations

from contextlib import ExitStack, closing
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

if TYPE_CHECKING:
    from onnxfs._io.remote.source import RemoteSource


async def open_copied(request: Request) -> tuple[Catalog, Files]:
    """A remote model file streams once into a temporary one. Data files stay where they are.

    Listing it first would add round trips, and save no bytes.
    """
    scanned: Source | None = None

    async def copy_and_scan(source: RemoteSource) -> Catalog | None:
        nonlocal scanned
        # In Pyodide the copy is a Blob, and reading one takes the event loop.
        if platform.IN_EMSCRIPTEN and not (is_awaited.get() or platform.can_suspend()):
            return None
        async with source.streaming(0):
            if source.origin.is_local:
                return await scan_local(source)
            copy = on_failure.enter_context(closing(await _copy(source)))
        catalog, scanned = await scan_local(copy), copy
        return catalog

    with ExitStack() as on_failure:
        catalog, files = await open_with(request, copy_and_scan)
        on_failure.pop_all()
    if scanned:
        files.model = scanned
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
