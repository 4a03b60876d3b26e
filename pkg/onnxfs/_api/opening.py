"""The ways in: `open` and `load_weights`."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from onnxfs._api.model import Model
from onnxfs._plans import load
from onnxfs._plans.drivers import blocking, twin
from onnxfs._storage.meter import Meter, Progress
from onnxfs._storage.opener import Opener, Options
from onnxfs._vocabulary.memory import Array
from onnxfs._vocabulary.steps import Plan

PathLike: TypeAlias = str | os.PathLike[str]
ProgressOption: TypeAlias = Callable[[Progress], object] | bool | None


@blocking
def open(
    source: Any,
    *,
    base: PathLike | None = None,
    files: Any = None,
    headers: Mapping[str, str] | None = None,
    cache: bool | PathLike = False,
    progress: ProgressOption = None,
    file_system: bool = True,
) -> Plan[Model]:
    """Read a model's structure, and none of its weights.

    Args:
        source: A path, a URL, `hf://owner/repo[@revision]/path`, a mounted name, bytes, a binary
            file, a descriptor or an `onnx.ModelProto`. In Pyodide also a Blob, File, file handle,
            ArrayBuffer or typed array, or a selection of files that holds one model.
        base: The directory or URL that holds the external data, in place of the model's own.
        files: Sources by location, looked up first: a dict, Map, FileList or directory handle.
        headers: Sent to the model's origin, and to no other.
        cache: Keep what is fetched, in the user's cache or in this folder.
        progress: True for a bar, or a function that takes a `Progress`. Later reads report too.
        file_system: False to look a name up among mounted files and then relative to the page,
            as a runtime without a file system does.
    """
    options = Options(headers, cache, file_system)
    return Model(*(yield from load.open_model(_request(source, base, files, progress, options))))


open_async = twin(open)


@blocking
def load_weights(
    source: Any,
    *,
    base: PathLike | None = None,
    files: Any = None,
    headers: Mapping[str, str] | None = None,
    cache: bool | PathLike = False,
    progress: ProgressOption = None,
    file_system: bool = True,
) -> Plan[dict[str, Array]]:
    """Every initializer of the main graph. A URL streams once, straight into the arrays.

    Takes the same arguments as `open`.
    """
    options = Options(headers, cache, file_system, single_pass=True)
    return load.load_weights(_request(source, base, files, progress, options))


load_weights_async = twin(load_weights)


@blocking
def clear_cache(cache: bool | PathLike = True) -> Plan[None]:
    """Remove all that `cache=True`, or `cache=` this folder, has kept."""
    from onnxfs._storage.cache import open_cache

    return open_cache(cache).clear()


clear_cache_async = twin(clear_cache)


def is_proto(value: object) -> bool:
    # Whoever holds a ModelProto has imported onnx already.
    return isinstance(value, getattr(sys.modules.get("onnx"), "ModelProto", ()))


def _request(
    source: Any, base: PathLike | None, files: Any, progress: ProgressOption, options: Options
) -> load.Request:
    if progress is True:
        from onnxfs._api.progress_bar import ProgressBar

        progress = ProgressBar()
    meter = Meter(progress or None)
    if is_proto(source):
        from onnxfs._api.proto_source import ProtoSource

        source = ProtoSource(source, meter)
    return load.Request(source, base, files, Opener(meter, options))
