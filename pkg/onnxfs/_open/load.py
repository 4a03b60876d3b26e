"""Opening a model: by its headers alone, or in one pass that keeps its payloads."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from onnxfs._base.messages import invalid_model
from onnxfs._format.catalog import Catalog
from onnxfs._io import mounts
from onnxfs._io.opener import Opener
from onnxfs._open.scan import guard_download, scan_local
from onnxfs._read.files import Files
from onnxfs.errors import Error, FormatError

if TYPE_CHECKING:
    from onnxfs._io.remote.source import RemoteSource
    from onnxfs._open.payloads import Payloads
    from onnxfs._open.single_pass import Choose

ReadAll = Callable[["RemoteSource"], Awaitable[Catalog | None]]
"""Goes through a whole model file. Unless it gives the catalog, the headers are scanned next."""


class Request(NamedTuple):
    """What the caller asked to open."""

    source: Any
    base: str | os.PathLike[str] | None
    files: Any
    opener: Opener


async def open_model(request: Request) -> tuple[Catalog, Files]:
    """Reads the structure, and as little else as it can."""
    with request.opener.meter.task():
        return await open_with(request)


async def open_in_one_pass(
    request: Request, choose: Choose, *, hops: bool = False
) -> tuple[Catalog, Files, Payloads | None]:
    """For a caller that needs the weights too. `choose` and `hops` are those of `SinglePass`.

    There are no payloads where reading them afterwards is as quick: from a disk or the cache.
    """
    payloads = None

    async def scan_and_keep(source: RemoteSource) -> Catalog | None:
        nonlocal payloads
        from onnxfs._open.payloads import Payloads
        from onnxfs._open.single_pass import SinglePass

        if await source.is_partly_cached():
            return None
        single_pass = SinglePass(source, choose, hops=hops)
        catalog = await single_pass.run()
        payloads = Payloads(source, catalog.outline, single_pass.payloads)
        return catalog

    return *await open_with(request, scan_and_keep), payloads


async def open_with(request: Request, read_all: ReadAll | None = None) -> tuple[Catalog, Files]:
    """`read_all` is for a model file that is remote."""
    opener = request.opener
    table = await mounts.table_of(request.files)
    files = Files(await opener.model(request.source, table), opener, table)
    try:
        model = files.model
        catalog = await (
            _scan_remote(model.remote, read_all) if model.remote else scan_local(model)
        )
        try:
            external = catalog.external_records()
        except Error as error:
            raise invalid_model(model.label, error) from None
        base = None if request.base is None else opener.directory(request.base)
        await files.attach(external, base)
    except BaseException:
        files.close()
        raise
    return catalog, files


async def _scan_remote(source: RemoteSource, read_all: ReadAll | None) -> Catalog:
    source.origin.guard = guard_download
    try:
        if read_all and (catalog := await read_all(source)) is not None:
            return catalog
    except FormatError:
        # A browser may be decompressing the file unseen. Only a short range shows that.
        if not source.origin.may_be_compressed:
            raise
    from onnxfs._open.prefetch.prefetcher import scan_remote

    return await scan_remote(source)
