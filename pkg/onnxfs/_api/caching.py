"""Managing the cache."""

from __future__ import annotations

from collections.abc import Mapping

from onnxfs._api.arguments import ModelSource, NamedFiles, PathOrUrl, ProgressOption, request
from onnxfs._base.driver import run, run_async
from onnxfs._io.cache.cache import open_cache
from onnxfs._open.fill_cache import fill_cache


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
    wanted = request(source, base, files, headers, _required(cache), progress, file_system)
    run(fill_cache(wanted), "prefetch_async")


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
    wanted = request(source, base, files, headers, _required(cache), progress, file_system)
    await run_async(fill_cache(wanted))


def clear_cache(cache: bool | PathOrUrl = True) -> None:
    """Remove all that `cache=True`, or `cache=` this folder, has kept. It makes no request.

    Raises:
        OSError: The browser's Cache Storage cannot be used from here.
    """
    run(open_cache(cache).clear(), "clear_cache_async")


async def clear_cache_async(cache: bool | PathOrUrl = True) -> None:
    """`clear_cache`, to be awaited: remove all that the cache has kept."""
    await run_async(open_cache(cache).clear())


def _required(cache: bool | PathOrUrl) -> bool | PathOrUrl:
    if not cache:
        raise ValueError("prefetch needs a cache. Pass cache=True, or a folder.")
    return cache
