"""Managing the cache."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import closing

from onnxfs._api.arguments import ModelSource, NamedFiles, Opening, PathOrUrl, ProgressOption
from onnxfs._base.driver import Job, run, run_async
from onnxfs._io.cache.cache import open_cache
from onnxfs._open.fill_cache import fill_cache
from onnxfs._open.inventory import CachedModel, drop_model, list_models


def prefetch(
    source: ModelSource,
    *,
    base: PathOrUrl | None = None,
    files: NamedFiles | None = None,
    headers: Mapping[str, str] | None = None,
    cache: bool | PathOrUrl = True,
    progress: ProgressOption = None,
    file_system: bool = True,
) -> None:
    """Put a model and its data files in the cache, so that it opens and runs without its host.

    What is not yet held is fetched once, 16 MiB at a time. Local files are left where they are.
    The arguments are those of `open`.

    Raises:
        OSError: The cache is too small for the model, or cannot be written to.
        UnsupportedError: The host forbids storing a file, or does not tell its versions apart.
        Error: Whatever `open` or `Model.read` would raise.
    """
    opening = Opening(source, base, files, headers, cache, progress, file_system)
    run(_prefetch(opening), "prefetch_async")


async def prefetch_async(
    source: ModelSource,
    *,
    base: PathOrUrl | None = None,
    files: NamedFiles | None = None,
    headers: Mapping[str, str] | None = None,
    cache: bool | PathOrUrl = True,
    progress: ProgressOption = None,
    file_system: bool = True,
) -> None:
    """`prefetch`, to be awaited: put a model and its data files in the cache."""
    opening = Opening(source, base, files, headers, cache, progress, file_system)
    await run_async(_prefetch(opening))


def cached(cache: bool | PathOrUrl = True) -> list[CachedModel]:
    """Each version of a model that is held, the most recently used first. It makes no request.

    To tell whether a model is whole, it reads the model's structure from the cache.

    Raises:
        OSError: The browser's Cache Storage cannot be used from here.
    """
    return run(list_models(open_cache(cache)), "cached_async")


async def cached_async(cache: bool | PathOrUrl = True) -> list[CachedModel]:
    """`cached`, to be awaited: each version of a model that is held."""
    return await run_async(list_models(open_cache(cache)))


def clear_cache(cache: bool | PathOrUrl = True, source: PathOrUrl | None = None) -> None:
    """Remove what `cache=True`, or `cache=` this folder, has kept. It makes no request.

    Args:
        cache: The user's cache, or this folder.
        source: Only the model at this URL or `hf://` name: each of its versions, with the data
            files that no other model uses. One that is not held is no error.

    Raises:
        ValueError: `cache` is a URL, or `source` is a local file.
        OSError: The browser's Cache Storage cannot be used from here.
    """
    run(_clear(cache, source), "clear_cache_async")


async def clear_cache_async(
    cache: bool | PathOrUrl = True, source: PathOrUrl | None = None
) -> None:
    """`clear_cache`, to be awaited: remove all that the cache has kept, or one model."""
    await run_async(_clear(cache, source))


async def _clear(cache: bool | PathOrUrl, source: PathOrUrl | None) -> None:
    if "://" in str(cache):
        raise ValueError("The first argument is the cache's folder. Name a model with source=.")
    if source is None:
        return await open_cache(cache).clear()
    with closing(Opening(source, cache=cache or True).request().opener) as opener:
        if (origin := opener.origin_of(source)) is None:
            raise ValueError("source= takes a URL or an hf:// name. Local files are never cached.")
    return await drop_model(open_cache(cache), origin.label, origin.selectors.query)


def _prefetch(opening: Opening) -> Job[None]:
    if not opening.cache:
        raise ValueError("prefetch needs a cache. Pass cache=True, or a folder.")
    return fill_cache(opening.request())
