"""Managing the cache."""

from __future__ import annotations

from onnxfs._api.arguments import PathOrUrl
from onnxfs._base.driver import run, run_async
from onnxfs._io.cache.cache import open_cache


def clear_cache(cache: bool | PathOrUrl = True) -> None:
    """Remove all that `cache=True`, or `cache=` this folder, has kept. It makes no request.

    Raises:
        OSError: The browser's Cache Storage cannot be used from here.
    """
    run(open_cache(cache).clear(), "clear_cache_async")


async def clear_cache_async(cache: bool | PathOrUrl = True) -> None:
    """`clear_cache`, to be awaited: remove all that the cache has kept."""
    await run_async(open_cache(cache).clear())
