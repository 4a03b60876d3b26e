"""`save` and `save_blobs`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from onnxfs._api.arguments import JavaScriptValue, ModelSource, PathOrUrl, is_proto, request
from onnxfs._base.driver import T, run, run_async
from onnxfs._base.messages import quote
from onnxfs._model import Model
from onnxfs._open.load import open_model
from onnxfs._save.layout import Policy
from onnxfs._save.outputs import BlobOutput, FolderOutput, Output
from onnxfs._save.saving import save_model
from onnxfs.errors import MissingDataError


def save(
    model: Model | ModelSource,
    path: PathOrUrl,
    *,
    size_threshold: int = 1024,
    alignment: int = 4096,
    align_threshold: int = 1 << 20,
    max_shard_size: int | None = None,
    embed: bool = False,
    replace: Mapping[str, ArrayLike] | None = None,
    directory: JavaScriptValue | None = None,
) -> list[str]:
    """Write a model, and its weights to `<path>.data`. Returns the files, the model file first.

    Every weight is read once, and streams through a small buffer. However the call ends, `path`
    is the whole old model or the whole new one, so it may be the model's own.

    Args:
        model: A `Model`, an `onnx.ModelProto` of any size, or anything else that `open` takes.
        path: The model file. Missing folders are made.
        size_threshold: Tensors of at least this many bytes go to a data file, if they may.
        alignment: Tensors of more than `align_threshold` bytes start at a multiple of this.
        align_threshold: Tensors up to this size are only aligned for their element type.
        max_shard_size: The most bytes in a data file, unless one tensor has more. Default: 2 GB.
        embed: Write one file, with every tensor inside.
        replace: New arrays by key of `Model.tensors`, each of its tensor's shape and dtype.
        directory: In a browser, a `FileSystemDirectoryHandle` in which `path` is a name.

    Raises:
        OSError: The files cannot be written, or `path` is protected or holds another model's data.
        LimitError: The model file would take 2 GiB or more.
        Error: Whatever `open` or `Model.read` would raise.
    """
    policy = Policy.of(size_threshold, alignment, align_threshold, max_shard_size, embed)
    return run(_save(model, FolderOutput(path, directory), policy, replace), "save_async")


async def save_async(
    model: Model | ModelSource,
    path: PathOrUrl,
    *,
    size_threshold: int = 1024,
    alignment: int = 4096,
    align_threshold: int = 1 << 20,
    max_shard_size: int | None = None,
    embed: bool = False,
    replace: Mapping[str, ArrayLike] | None = None,
    directory: JavaScriptValue | None = None,
) -> list[str]:
    """`save`, to be awaited: write a model and its weights, and return the files."""
    policy = Policy.of(size_threshold, alignment, align_threshold, max_shard_size, embed)
    return await run_async(_save(model, FolderOutput(path, directory), policy, replace))


def save_blobs(
    model: Model | ModelSource,
    name: str = "model.onnx",
    *,
    size_threshold: int = 1024,
    alignment: int = 4096,
    align_threshold: int = 1 << 20,
    max_shard_size: int | None = None,
    embed: bool = False,
    replace: Mapping[str, ArrayLike] | None = None,
) -> dict[str, Any]:
    """In Pyodide, the files that `save` would write, as Blobs by name, outside Python's heap.

    The arguments and the cost are those of `save`.

    Raises:
        UnsupportedError: This is not Pyodide.
    """
    policy = Policy.of(size_threshold, alignment, align_threshold, max_shard_size, embed)
    return run(_save(model, BlobOutput(name), policy, replace), "save_blobs_async")


async def save_blobs_async(
    model: Model | ModelSource,
    name: str = "model.onnx",
    *,
    size_threshold: int = 1024,
    alignment: int = 4096,
    align_threshold: int = 1 << 20,
    max_shard_size: int | None = None,
    embed: bool = False,
    replace: Mapping[str, ArrayLike] | None = None,
) -> dict[str, Any]:
    """`save_blobs`, to be awaited: the files that `save` would write, as Blobs by name."""
    policy = Policy.of(size_threshold, alignment, align_threshold, max_shard_size, embed)
    return await run_async(_save(model, BlobOutput(name), policy, replace))


async def _save(
    given: Model | ModelSource, output: Output[T], policy: Policy, replace: Mapping[str, Any] | None
) -> T:
    if isinstance(given, Model):
        values = {given._record(key): array for key, array in (replace or {}).items()}
        return await save_model(given._catalog, given._files, output, policy, values)
    with Model(*await open_model(request(given))) as model:
        try:
            return await _save(model, output, policy, replace)
        except MissingDataError as error:
            if not is_proto(given):
                raise
            raise error.reworded(
                f"The ModelProto refers to {quote(model.files[0])}, but does not know where that "
                "is. Save onnxfs.open(proto, base=...) instead, with the folder or URL that holds "
                "the data."
            ) from error
