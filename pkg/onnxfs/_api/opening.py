"""`open` and `load_weights`."""

from __future__ import annotations

from collections.abc import Mapping

from onnxfs._api.arguments import ModelSource, NamedFiles, Opening, PathOrUrl, ProgressOption
from onnxfs._base.driver import Job, run, run_async
from onnxfs._base.memory import Array
from onnxfs._model import Model
from onnxfs._open import load


def open(
    source: ModelSource,
    *,
    base: PathOrUrl | None = None,
    files: NamedFiles | None = None,
    headers: Mapping[str, str] | None = None,
    cache: bool | PathOrUrl = False,
    progress: ProgressOption = None,
    file_system: bool = True,
) -> Model:
    """Read a model's structure, and none of its weights.

    On disk that is a small read for each large tensor. At a URL it is a few percent of the file.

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

    Raises:
        MissingDataError: The model file is not there. A missing data file shows when it is read.
        FormatError: It is not an ONNX model, or is damaged.
        TransportError: Its host refused, or could not be reached.
        LimitError: It is past a limit of size or nesting.
    """
    opening = Opening(source, base, files, headers, cache, progress, file_system)
    return Model(*run(load.open_model(opening.request()), "open_async"))


async def open_async(
    source: ModelSource,
    *,
    base: PathOrUrl | None = None,
    files: NamedFiles | None = None,
    headers: Mapping[str, str] | None = None,
    cache: bool | PathOrUrl = False,
    progress: ProgressOption = None,
    file_system: bool = True,
) -> Model:
    """`open`, to be awaited: read a model's structure, and none of its weights."""
    opening = Opening(source, base, files, headers, cache, progress, file_system)
    return Model(*await run_async(load.open_model(opening.request())))


def load_weights(
    source: ModelSource,
    *,
    constants: bool | None = None,
    base: PathOrUrl | None = None,
    files: NamedFiles | None = None,
    headers: Mapping[str, str] | None = None,
    cache: bool | PathOrUrl = False,
    progress: ProgressOption = None,
    file_system: bool = True,
) -> dict[str, Array]:
    """Every initializer of the main graph, by name, in arrays that are the caller's own.

    Each file is read once, straight into the arrays, so memory holds one copy of the weights.
    The other arguments are those of `open`.

    Args:
        source: Anything that `open` takes.
        constants: Also load the main graph's Constant nodes, by the names of their outputs. By
            default they are left out, with a warning if they hold most of the weights.

    Raises:
        Error: Whatever `open` or `Model.read` would raise.
    """
    opening = Opening(source, base, files, headers, cache, progress, file_system)
    return run(_load_weights(opening, constants), "load_weights_async")


async def load_weights_async(
    source: ModelSource,
    *,
    constants: bool | None = None,
    base: PathOrUrl | None = None,
    files: NamedFiles | None = None,
    headers: Mapping[str, str] | None = None,
    cache: bool | PathOrUrl = False,
    progress: ProgressOption = None,
    file_system: bool = True,
) -> dict[str, Array]:
    """`load_weights`, to be awaited: every initializer of the main graph, by name."""
    opening = Opening(source, base, files, headers, cache, progress, file_system)
    return await run_async(_load_weights(opening, constants))


def _load_weights(opening: Opening, constants: bool | None) -> Job[dict[str, Array]]:
    from onnxfs._open import weights

    request = opening.request(single_pass=True, every_tensor=bool(constants))
    return weights.load_weights(request, constants=constants)
