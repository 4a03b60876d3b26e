"""Where the caller wants a model saved. Making one checks the name, and does no I/O."""

from __future__ import annotations

import os
from typing import Any, Protocol, TypeVar

from onnxfs._base import platform
from onnxfs._base.messages import quote
from onnxfs._io import paths
from onnxfs._save.commit import Commit, Contents
from onnxfs._save.destination import Destination
from onnxfs._save.folder_destination import FolderDestination
from onnxfs._save.ownership import NOT_UTF8, Names
from onnxfs._save.write import write_file
from onnxfs.errors import Error, UnsupportedError

Result_co = TypeVar("Result_co", covariant=True)

_OTHER_FORMATS = {
    ".ort": "ONNX Runtime would read it as its own format",
    **dict.fromkeys((".json", ".onnxjson"), "onnx would read it as JSON"),
    **dict.fromkeys(
        (".txtpb", ".textproto", ".prototxt", ".pbtxt", ".onnxtxt", ".onnxtext"),
        "onnx would read it as text",
    ),
}
"""Both choose a parser by the end of a file's name."""


class Output(Protocol[Result_co]):
    names: Names

    async def write(self, contents: Contents) -> Result_co: ...


class FolderOutput:
    """A path, or a name in a directory handle. Writing gives the paths of the files."""

    def __init__(
        self, given: str | os.PathLike[str], directory: Any, data_name: str | None
    ) -> None:
        self._path = path = paths.to_write(os.fsdecode(given))
        if "://" in path:
            raise UnsupportedError(
                "A model cannot be saved to a URL. Save to a path, and upload it."
            )
        folder, name = os.path.split(os.path.expanduser(path)) if directory is None else ("", path)
        if folder and not name:
            example = quote(os.path.join(path, "model.onnx"))
            raise ValueError(f"{quote(path)} is a folder. Name the file, such as {example}.")
        self._folder, self._destination = folder, _destination(directory, folder, name)
        self.names = _names(name, data_name)

    async def write(self, contents: Contents) -> list[str]:
        try:
            written = await Commit(self._destination, self.names, contents).run()
        except OSError as error:
            # A note marks the error of a function in `replace=`, which is about some other file.
            if isinstance(error, Error) or not error.errno or hasattr(error, "__notes__"):
                raise
            message = f"Cannot save {quote(self._path)}: {error.strerror}"
            raise OSError(error.errno, message) from error
        return [os.path.join(self._folder, name) for name in written]


class BlobOutput:
    """Writing gives a Blob for each file, by name."""

    def __init__(self, name: str, data_name: str | None) -> None:
        if not platform.IN_EMSCRIPTEN:
            raise UnsupportedError(
                "Blobs exist only in Pyodide. Use onnxfs.save(model, path) here."
            )
        platform.require_javascript("Saving to Blobs")
        self.names = _names(name, data_name)

    async def write(self, contents: Contents) -> dict[str, Any]:
        from onnxfs._save.browser_destination import BlobSink

        data = tuple(self.names.data(len(contents.shards)))
        files = zip(
            (self.names.model, *data), (contents.model(data), *contents.shards), strict=True
        )
        js_blobs = {}
        for name, chunks in files:
            await write_file(contents.sources, chunks, sink := BlobSink())
            js_blobs[name] = sink.js_blob
        return js_blobs


def _names(name: str, data_name: str | None) -> Names:
    if not _is_file_name(name):
        raise ValueError(f"{quote(name)} cannot name a model file. Use a name like 'model.onnx'.")
    for ending, reason in _OTHER_FORMATS.items():
        if name.lower().endswith(ending):
            raise ValueError(f"{quote(name)} cannot name a binary model: {reason}. Use '.onnx'.")
    if data_name is None:
        return Names(name)
    data_name = os.fsdecode(data_name)
    is_the_models = Names(name, data_name.casefold()).is_chosen(name.casefold())
    is_location = _is_file_name(data_name) and not NOT_UTF8.search(data_name)
    if not is_location or data_name.startswith(".") or is_the_models:
        raise ValueError(
            f"{quote(data_name)} cannot name the data: it lies beside the model file, under a "
            "UTF-8 name of its own that is not hidden. "
            f"Use a name like {quote(name.lstrip('.') + '_data')}."
        )
    return Names(name, data_name)


def _is_file_name(name: str) -> bool:
    """Locations are made from these names, and have to mean the same on every system."""
    return not (name in ("", ".", "..") or any(c in name for c in "/\\\0") or name[1:2] == ":")


def _destination(directory: Any, folder: str, name: str) -> Destination:
    if directory is None:
        if not platform.has_file_system():
            raise UnsupportedError("There is no file system here. Use directory= or save_blobs.")
        return FolderDestination(paths.absolute(folder), name)
    if not platform.is_foreign(directory):
        raise TypeError("directory= takes a FileSystemDirectoryHandle. Put a folder in the path.")
    from onnxfs._save.browser_destination import HandleDestination

    return HandleDestination(directory)
