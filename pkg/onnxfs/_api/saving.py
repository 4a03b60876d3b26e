"""The ways out: `save` and `save_blobs`."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import cache, partial
from numbers import Integral
from typing import Any

from onnxfs._api import opening
from onnxfs._api.model import Model
from onnxfs._format.layout import DEFAULT_SHARD_SIZE, Layout, Policy
from onnxfs._format.replacement import encode_replacement
from onnxfs._plans.assemble import Part, resolve
from onnxfs._plans.commit import Commit, Contents
from onnxfs._plans.drivers import blocking, twin
from onnxfs._plans.ownership import Names
from onnxfs._plans.write import write_file
from onnxfs._storage import paths, platform
from onnxfs._storage.destination import Destination
from onnxfs._storage.folder_destination import FolderDestination
from onnxfs._vocabulary.errors import Error, MissingDataError, UnsupportedError, quote
from onnxfs._vocabulary.steps import Plan, T

_OTHER_FORMATS = {
    ".ort": "ONNX Runtime would read it as its own format",
    **dict.fromkeys((".json", ".onnxjson"), "onnx would read it as JSON"),
    **dict.fromkeys(
        (".txtpb", ".textproto", ".prototxt", ".pbtxt", ".onnxtxt", ".onnxtext"),
        "onnx would read it as text",
    ),
}
"""Both choose a parser by the end of a file's name."""

_open: Callable[[Any], Plan[Model]] = opening.open.__wrapped__  # type: ignore[attr-defined]


@blocking
def save(
    model: Any,
    path: opening.PathLike,
    *,
    size_threshold: int = 1024,
    alignment: int = 4096,
    align_threshold: int = 1 << 20,
    max_shard_size: int | None = None,
    embed: bool = False,
    replace: Mapping[str, Any] | None = None,
    directory: Any = None,
) -> Plan[list[str]]:
    """Write a model, and its weights to `<path>.data`. Returns the files, the model file first.

    Weights stream through a small buffer. However the call ends, `path` is the whole old model
    or the whole new one, so it may be the model's own.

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
    """
    policy = _policy(size_threshold, alignment, align_threshold, max_shard_size, embed)
    path = paths.to_write(os.fsdecode(path))
    if "://" in path:
        raise UnsupportedError("A model cannot be saved to a URL. Save to a path, and upload it.")
    folder, name = os.path.split(os.path.expanduser(path)) if directory is None else ("", path)
    if folder and not name:
        example = quote(os.path.join(path, "model.onnx"))
        raise ValueError(f"{quote(path)} is a folder. Name the file, such as {example}.")
    destination = _destination(directory, folder, name)
    names = _names(name)

    def commit(contents: Contents) -> Plan[list[str]]:
        try:
            return (yield from Commit(destination, names, contents).run())
        except OSError as error:
            if isinstance(error, Error) or not error.errno:
                raise
            raise OSError(error.errno, f"Cannot save {quote(path)}: {error.strerror}") from error

    written = yield from _deliver(model, names, policy, replace or {}, commit)
    return [os.path.join(folder, name) for name in written]


save_async = twin(save)


@blocking
def save_blobs(
    model: Any,
    name: str = "model.onnx",
    *,
    size_threshold: int = 1024,
    alignment: int = 4096,
    align_threshold: int = 1 << 20,
    max_shard_size: int | None = None,
    embed: bool = False,
    replace: Mapping[str, Any] | None = None,
) -> Plan[dict[str, Any]]:
    """In Pyodide, the files that `save` would write, as Blobs by name, outside Python's heap."""
    if not platform.IN_PYODIDE:
        raise UnsupportedError("Blobs exist only in Pyodide. Use onnxfs.save(model, path) here.")
    platform.require_javascript("Saving to Blobs")
    from onnxfs._storage.browser.saving import BlobSink

    policy = _policy(size_threshold, alignment, align_threshold, max_shard_size, embed)
    names = _names(name)

    def collect(contents: Contents) -> Plan[dict[str, Any]]:
        data = tuple(names.data(len(contents.shards)))
        js_blobs = {}
        for file, parts in zip(
            (name, *data), (contents.model(data), *contents.shards), strict=True
        ):
            yield from contents.write(parts, sink := BlobSink())
            js_blobs[file] = sink.js_blob
        return js_blobs

    return (yield from _deliver(model, names, policy, replace or {}, collect))


save_blobs_async = twin(save_blobs)


def _deliver(
    given: Any,
    names: Names,
    policy: Policy,
    replace: Mapping[str, Any],
    deliver: Callable[[Contents], Plan[T]],
) -> Plan[T]:
    """Check all that can be checked without writing, and then hand the contents over."""
    if not isinstance(given, Model):
        with closing((yield from _open(given))) as model:
            try:
                return (yield from _deliver(model, names, policy, replace, deliver))
            except MissingDataError as error:
                if opening.is_proto(given):
                    raise _unloaded(model) from error
                raise
    files = given._files
    records = {given._record(key): values for key, values in replace.items()}
    arrays = {record: encode_replacement(record, values) for record, values in records.items()}
    layout = Layout(given._catalog, policy, arrays)
    sources = yield from files.sources(layout.needed)
    if duplicates := given._catalog.duplicates():
        from onnxfs._plans.duplicates import check_equal

        yield from check_equal(duplicates, files, arrays)

    @cache
    def model_file(data: tuple[str, ...]) -> list[Part]:
        return list(resolve(layout.model(data), sources))

    model_file(tuple(names.data(len(layout.shards))))  # Raises if it would be too large.
    shards = [list(resolve(chunks, sources)) for chunks in layout.shards]
    contents = Contents(shards, model_file, partial(write_file, files), files)
    with files.model.meter.task(sum(record.nbytes for record in layout.needed)):
        return (yield from deliver(contents))


def _unloaded(model: Model) -> MissingDataError:
    return MissingDataError(
        f"The ModelProto refers to {quote(model.files[0])}, but does not know where that is. "
        "Save onnxfs.open(proto, base=...) instead, with the folder or URL that holds the data."
    )


def _policy(
    size_threshold: int,
    alignment: int,
    align_threshold: int,
    max_shard_size: int | None,
    embed: bool,
) -> Policy:
    if embed and max_shard_size is not None:
        raise ValueError("embed=True writes one file, so it cannot go with max_shard_size.")
    shard_size = DEFAULT_SHARD_SIZE if max_shard_size is None else max_shard_size
    return Policy(
        _byte_count("size_threshold", size_threshold, least=0),
        _byte_count("alignment", alignment, least=1),
        _byte_count("align_threshold", align_threshold, least=0),
        _byte_count("max_shard_size", shard_size, least=1),
        embed,
    )


def _byte_count(option: str, value: object, *, least: int) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{option} is a whole number of bytes from {least} up, not {value!r}.")
    return int(value)


def _names(name: str) -> Names:
    # The data's location is made from the name, and has to mean the same on every system.
    if name in ("", ".", "..") or any(mark in name for mark in "/\\\0") or name[1:2] == ":":
        raise ValueError(f"{quote(name)} cannot name a model file. Use a name like 'model.onnx'.")
    for ending, reason in _OTHER_FORMATS.items():
        if name.lower().endswith(ending):
            raise ValueError(f"{quote(name)} cannot name a binary model: {reason}. Use '.onnx'.")
    return Names(name)


def _destination(directory: Any, folder: str, name: str) -> Destination:
    if directory is None:
        if not platform.has_file_system():
            raise UnsupportedError("There is no file system here. Use directory= or save_blobs.")
        return FolderDestination(os.path.join(os.getcwd(), folder), name)
    if not platform.is_foreign(directory):
        raise TypeError("directory= takes a FileSystemDirectoryHandle. Put a folder in the path.")
    from onnxfs._storage.browser.saving import HandleDestination

    return HandleDestination(directory)
