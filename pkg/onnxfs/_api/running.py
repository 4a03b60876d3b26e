"""`load_session`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from onnxfs._api.arguments import ModelSource, NamedFiles, Opening, PathOrUrl, ProgressOption
from onnxfs._base.driver import Job, run, run_async
from onnxfs._runtime import loading
from onnxfs._runtime.choose import runtime_for
from onnxfs._runtime.session import Session


def load_session(
    source: ModelSource,
    *,
    lazy: bool = False,
    base: PathOrUrl | None = None,
    files: NamedFiles | None = None,
    headers: Mapping[str, str] | None = None,
    cache: bool | PathOrUrl = False,
    progress: ProgressOption = None,
    file_system: bool = True,
    ort: Any = None,
    providers: Sequence[Any] | None = None,
    options: Any = None,
) -> Session:
    """A model that is ready to run: `open(source).session()`, by the quickest way.

    Each byte is fetched once, with no listing first, while the runtime downloads and compiles.
    The other arguments are those of `open` and of `Model.session`.

    Args:
        source: Anything that `open` takes.
        lazy: Leave large look-up tables unread, and fetch the rows that each run needs. The host
            can see which rows those are.

    Raises:
        Error: Whatever `open` or `Model.session` would raise.
    """
    opening = Opening(source, base, files, headers, cache, progress, file_system)
    return run(_load(opening, ort, providers, options, lazy=lazy), "load_session_async")


async def load_session_async(
    source: ModelSource,
    *,
    lazy: bool = False,
    base: PathOrUrl | None = None,
    files: NamedFiles | None = None,
    headers: Mapping[str, str] | None = None,
    cache: bool | PathOrUrl = False,
    progress: ProgressOption = None,
    file_system: bool = True,
    ort: Any = None,
    providers: Sequence[Any] | None = None,
    options: Any = None,
) -> Session:
    """`load_session`, to be awaited: a model that is ready to run, by the quickest way."""
    opening = Opening(source, base, files, headers, cache, progress, file_system)
    return await run_async(_load(opening, ort, providers, options, lazy=lazy))


def _load(
    opening: Opening, ort: Any, providers: Sequence[Any] | None, options: Any, *, lazy: bool
) -> Job[Session]:
    runtime = runtime_for(ort, providers, options, opening.cache)
    request = opening.request(single_pass=True, every_tensor=True, lazy=lazy)
    return loading.load_session(request, runtime, lazy=lazy)
