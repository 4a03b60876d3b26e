"""`save` and `save_blobs`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any, NamedTuple, TypeAlias

from numpy.typing import ArrayLike

from onnxfs._api.arguments import (
    JavaScriptValue,
    ModelSource,
    Opening,
    PathOrUrl,
    ProgressOption,
    is_ir,
    is_proto,
)
from onnxfs._base.driver import T, run, run_async
from onnxfs._base.memory import Array
from onnxfs._base.messages import quote
from onnxfs._model import Model
from onnxfs._open.local_copy import open_copied
from onnxfs._read.files import Files
from onnxfs._save.layout import Policy
from onnxfs._save.outputs import BlobOutput, FolderOutput, Output
from onnxfs._save.saving import save_model
from onnxfs.errors import MissingDataError

Replacement: TypeAlias = ArrayLike | Callable[[Array], ArrayLike]


class _Access(NamedTuple):
    """The arguments of `open` that a save takes too."""

    base: PathOrUrl | None
    headers: Mapping[str, str] | None
    cache: bool | PathOrUrl
    progress: ProgressOption


def save(
    model: Model | ModelSource,
    path: PathOrUrl,
    *,
    size_threshold: int = 1024,
    alignment: int = 4096,
    align_threshold: int = 1 << 20,
    max_shard_size: int | None = None,
    embed: bool = False,
    data_name: str | None = None,
    keep_references: bool = False,
    replace: Mapping[str, Replacement] | None = None,
    directory: JavaScriptValue | None = None,
    base: PathOrUrl | None = None,
    headers: Mapping[str, str] | None = None,
    cache: bool | PathOrUrl = False,
    progress: ProgressOption = None,
) -> list[str]:
    """Write a model, and its weights to `<path>.data`. Returns the files, the model file first.

    Every weight is read once, and streams through a small buffer. However the call ends, `path`
    is the whole old model or the whole new one, so it may be the model's own.

    Args:
        model: A `Model`, an `onnx_ir.Model` or `onnx.ModelProto` of any size, or anything else
            that `open` takes. A URL is fetched once, its model file through a temporary one.
        path: The model file. Missing folders are made.
        size_threshold: Tensors of at least this many bytes go to a data file, if they may.
        alignment: Tensors of more than `align_threshold` bytes start at a multiple of this.
        align_threshold: Tensors up to this size are only aligned for their element type.
        max_shard_size: The most bytes in a data file, unless one tensor has more. Default: 2 GB.
        embed: Write one file, with every tensor inside.
        data_name: The name of the data file. Further ones get `_1`, `_2` and so on after it.
        keep_references: Write only the model file. External tensors go on naming their data
            files, which are left alone and need not be there.
        replace: By key of `Model.tensors`, a new array of the tensor's shape and dtype, or a
            function that makes one from the old. Each is called once, as its tensor is written.
        directory: In a browser, a `FileSystemDirectoryHandle` in which `path` is a name.
        base: As for `open`, like `headers`, `cache` and `progress`. Not for a `Model`.

    Raises:
        OSError: The files cannot be written, `path` is protected or holds another model's data,
            or `data_name` is taken.
        LimitError: The model file would take 2 GiB or more.
        Error: Whatever `open` or `Model.read` would raise.
    """
    sizes = size_threshold, alignment, align_threshold, max_shard_size
    policy = Policy.of(*sizes, embed, keep_references, data_name)
    output = FolderOutput(path, directory, data_name)
    access = _Access(base, headers, cache, progress)
    return run(_save(model, access, output, policy, replace), "save_async")


async def save_async(
    model: Model | ModelSource,
    path: PathOrUrl,
    *,
    size_threshold: int = 1024,
    alignment: int = 4096,
    align_threshold: int = 1 << 20,
    max_shard_size: int | None = None,
    embed: bool = False,
    data_name: str | None = None,
    keep_references: bool = False,
    replace: Mapping[str, Replacement] | None = None,
    directory: JavaScriptValue | None = None,
    base: PathOrUrl | None = None,
    headers: Mapping[str, str] | None = None,
    cache: bool | PathOrUrl = False,
    progress: ProgressOption = None,
) -> list[str]:
    """`save`, to be awaited: write a model and its weights, and return the files."""
    sizes = size_threshold, alignment, align_threshold, max_shard_size
    policy = Policy.of(*sizes, embed, keep_references, data_name)
    output = FolderOutput(path, directory, data_name)
    access = _Access(base, headers, cache, progress)
    return await run_async(_save(model, access, output, policy, replace))


def save_blobs(
    model: Model | ModelSource,
    name: str = "model.onnx",
    *,
    size_threshold: int = 1024,
    alignment: int = 4096,
    align_threshold: int = 1 << 20,
    max_shard_size: int | None = None,
    embed: bool = False,
    data_name: str | None = None,
    keep_references: bool = False,
    replace: Mapping[str, Replacement] | None = None,
    base: PathOrUrl | None = None,
    headers: Mapping[str, str] | None = None,
    cache: bool | PathOrUrl = False,
    progress: ProgressOption = None,
) -> dict[str, Any]:
    """In Pyodide, the files that `save` would write, as Blobs by name, outside Python's heap.

    The arguments and the cost are those of `save`.

    Raises:
        UnsupportedError: This is not Pyodide.
    """
    sizes = size_threshold, alignment, align_threshold, max_shard_size
    policy = Policy.of(*sizes, embed, keep_references, data_name)
    output = BlobOutput(name, data_name)
    access = _Access(base, headers, cache, progress)
    return run(_save(model, access, output, policy, replace), "save_blobs_async")


async def save_blobs_async(
    model: Model | ModelSource,
    name: str = "model.onnx",
    *,
    size_threshold: int = 1024,
    alignment: int = 4096,
    align_threshold: int = 1 << 20,
    max_shard_size: int | None = None,
    embed: bool = False,
    data_name: str | None = None,
    keep_references: bool = False,
    replace: Mapping[str, Replacement] | None = None,
    base: PathOrUrl | None = None,
    headers: Mapping[str, str] | None = None,
    cache: bool | PathOrUrl = False,
    progress: ProgressOption = None,
) -> dict[str, Any]:
    """`save_blobs`, to be awaited: the files that `save` would write, as Blobs by name."""
    sizes = size_threshold, alignment, align_threshold, max_shard_size
    policy = Policy.of(*sizes, embed, keep_references, data_name)
    output = BlobOutput(name, data_name)
    access = _Access(base, headers, cache, progress)
    return await run_async(_save(model, access, output, policy, replace))


async def _save(
    given: Model | ModelSource,
    access: _Access,
    output: Output[T],
    policy: Policy,
    replace: Mapping[str, Any] | None,
) -> T:
    other_models: set[Files] = set()

    async def save_opened(model: Model) -> T:
        values = {model._record(key): new for key, new in (replace or {}).items()}
        return await save_model(model._catalog, model._files, output, policy, values, other_models)

    if isinstance(given, Model):
        if any(access):
            raise TypeError("The model is open. Give base, headers, cache and progress to `open`.")
        return await save_opened(given)
    base, headers, cache, progress = access
    wanted = Opening(given, base, None, headers, cache, progress).request(every_tensor=True)
    with ExitStack() as scopes:
        scopes.enter_context(wanted.opener.meter.task())
        if is_ir(given):
            from onnxfs._interop.ir_import import being_saved

            other_models = scopes.enter_context(being_saved(given))
        model = scopes.enter_context(Model(*await open_copied(wanted)))
        try:
            return await save_opened(model)
        except MissingDataError as error:
            if not is_proto(given) or base is not None or not model.files:
                raise
            raise error.reworded(
                f"The ModelProto refers to {quote(model.files[0])}, but does not know where that "
                "is.",
                remedy="Give the folder or URL that holds the data as base=, or save "
                "onnxfs.open(proto, base=...). To save without the data, pass "
                "keep_references=True.",
            ) from error
