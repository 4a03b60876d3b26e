"""Opening a model, and loading its weights in one go."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from onnxfs._base.arena import Arena
from onnxfs._base.memory import Array, allocate
from onnxfs._base.messages import invalid_model
from onnxfs._format.catalog import Catalog
from onnxfs._format.records import Record
from onnxfs._io import mounts
from onnxfs._io.opener import Opener
from onnxfs._open.scan import guard_download, scan_local
from onnxfs._read.arrays import read_arrays
from onnxfs._read.decode import check_types, decode_all
from onnxfs._read.files import Files
from onnxfs.errors import Error, FormatError

if TYPE_CHECKING:
    from onnxfs._io.remote.source import RemoteSource


class Request(NamedTuple):
    """What the caller asked to open."""

    source: Any
    base: str | os.PathLike[str] | None
    files: Any
    opener: Opener


async def open_model(request: Request) -> tuple[Catalog, Files]:
    with request.opener.meter.task():
        return await _open(request, _scan_headers)


async def load_weights(request: Request) -> dict[str, Array]:
    """The main graph's initializers. A remote model file streams by once."""
    arrays: dict[Record, Array] = {}

    async def scan_and_keep(source: RemoteSource) -> Catalog:
        from onnxfs._open.single_pass import SinglePass

        source.origin.guard = guard_download
        if await source.is_partly_cached():
            return await _scan_headers(source)  # What is lacking is then fetched concurrently.
        arena = cache(lambda: Arena(source.size))
        single_pass = SinglePass(
            source,
            lambda _, hole: arena().allocate(hole.stop - hole.start) if hole.is_weight else None,
        )
        try:
            catalog = await single_pass.run()
        except FormatError:
            if not source.origin.may_be_compressed:
                raise
            # The browser may be decompressing the file unseen. Only a short range shows that.
            return await _scan_headers(source)
        records = catalog.initializers.values()
        inline = [record for record in records if record.location is None and not record.fault]
        check_types(inline)
        arrays.update(decode_all({r: _take(single_pass.payloads, catalog, r) for r in inline}))
        return catalog

    with request.opener.meter.task():
        catalog, files = await _open(request, scan_and_keep)
        try:
            records = catalog.initializers
            unread = [record for record in records.values() if record not in arrays]
            values = await read_arrays(files, unread)
        finally:
            files.close()
    arrays.update(zip(unread, values, strict=True))
    return {name: arrays[record] for name, record in records.items()}


def _take(payloads: dict[int, Any], catalog: Catalog, record: Record) -> memoryview:
    """A tensor's stored bytes, in a buffer that is now the caller's."""
    parts = [
        part if isinstance(part, bytes) else payloads.pop(part[0])
        for span in record.spans
        for part in catalog.outline.parts(*span)
    ]
    if len(parts) == 1 and isinstance(parts[0], memoryview):
        return parts[0]
    stored = allocate(sum(map(len, parts)))
    stored[:] = b"".join(parts)
    return stored


async def _scan_headers(source: RemoteSource) -> Catalog:
    from onnxfs._open.prefetch.prefetcher import scan_remote

    return await scan_remote(source)


async def _open(
    request: Request, scan_remote: Callable[[RemoteSource], Awaitable[Catalog]]
) -> tuple[Catalog, Files]:
    opener = request.opener
    table = await mounts.table_of(request.files)
    files = Files(await opener.model(request.source, table), opener, table)
    try:
        model = files.model
        catalog = await (scan_remote(model.remote) if model.remote else scan_local(model))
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
