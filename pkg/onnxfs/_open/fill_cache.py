"""Putting a whole model in the cache."""

from __future__ import annotations

from contextlib import closing

from onnxfs._base.limits import MAX_PROTOBUF
from onnxfs._base.messages import invalid_model, quote
from onnxfs._io import mounts
from onnxfs._io.remote.source import RemoteSource
from onnxfs._open.load import Request
from onnxfs._open.prefetch.prefetcher import scan_remote
from onnxfs._open.scan import guard_download, scan_local
from onnxfs._read.files import Files
from onnxfs._read.reader import confirmed_sources
from onnxfs.errors import Error, UnsupportedError


async def fill_cache(request: Request) -> None:
    """Fetch what the cache lacks of each remote file. The model file is scanned from the cache."""
    opener = request.opener
    with opener.meter.task():
        table = await mounts.table_of(request.files)
        with closing(Files(await opener.model(request.source, table), opener, table)) as files:
            if model := files.model.remote:
                model.origin.guard = guard_download
                await model.pin()
                if model.size <= MAX_PROTOBUF:  # Or else the scan says what is wrong with it.
                    await _fill([model])
            catalog = await (scan_remote(model) if model else scan_local(files.model))
            try:
                external = catalog.external_records()
            except Error as error:
                raise invalid_model(files.model.label, error) from None
            base = None if request.base is None else opener.directory(request.base)
            await files.attach(external, base)
            sources = (await confirmed_sources(files, external)).values()
            remote = list(dict.fromkeys(source.remote for source in sources if source.remote))
            await _fill(remote)
            # To make room for one file, the cache may have dropped another.
            for source in remote:
                await _require_whole(source)


async def _fill(sources: list[RemoteSource]) -> None:
    for source in sources:
        if not source.cached:
            raise UnsupportedError(
                f"{quote(source.label)} cannot be cached: its host forbids that, or sends neither "
                "ETag nor Last-Modified. Keep a copy with onnxfs.save instead."
            )
        source.meter.expect(sum(b - a for a, b in source.cached.lacking(0, source.size)))
    for source in sources:
        await source.fill_cache()
        await _require_whole(source)


async def _require_whole(source: RemoteSource) -> None:
    if source.cached and not await source.cached.is_whole(source.size):
        raise OSError(f"{quote(source.label)} could not be kept whole. {source.cached.failure}")
