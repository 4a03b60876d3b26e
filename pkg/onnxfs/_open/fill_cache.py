"""Putting a whole model in the cache."""

from __future__ import annotations

from contextlib import closing

from onnxfs._base.limits import MAX_PROTOBUF
from onnxfs._base.messages import quote
from onnxfs._io.remote.source import RemoteSource
from onnxfs._open.load import Request, open_with
from onnxfs._read.reader import confirmed_sources
from onnxfs.errors import UnsupportedError


async def fill_cache(request: Request) -> None:
    """Fetch what the cache lacks of each remote file. The model file is scanned from the cache."""
    with request.opener.meter.task():
        catalog, files = await open_with(request, _fill_model_file)
        with closing(files):
            sources = (await confirmed_sources(files, catalog.external_records())).values()
            remote = list(dict.fromkeys(source.remote for source in sources if source.remote))
            await _fill(remote)
            # To make room for one file, the cache may have dropped another.
            for source in remote:
                await _require_whole(source)
            if remote and remote[0].visit and not await remote[0].visit.is_recorded():
                raise OSError("The cache cannot be written to, so it would not find the model.")


async def _fill_model_file(model: RemoteSource) -> None:
    await model.pin()
    if model.size <= MAX_PROTOBUF:  # Or else the scan says what is wrong with it.
        await _fill([model])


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
