"""The types of the public functions' arguments, and those of `open` as one value."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import IO, TYPE_CHECKING, NamedTuple, Protocol, TypeAlias, TypeGuard

from onnxfs._base.meter import Meter, Progress
from onnxfs._io.opener import Opener
from onnxfs._io.options import Options
from onnxfs._open.load import Request

if TYPE_CHECKING:
    import onnx_ir

    from onnxfs._io.cache.cache import Cache
    from onnxfs._io.cache.manifests import Manifest, Missing


class ModelProto(Protocol):
    """An `onnx.ModelProto`, described so that onnx need not be installed."""

    def SerializeToString(self) -> bytes: ...  # noqa: N802


class IrModel(Protocol):
    """An `onnx_ir.Model`, described so that onnx-ir need not be installed."""

    def graphs(self) -> Iterable[object]: ...


class JavaScriptValue(Protocol):
    """In Pyodide: a Blob, File, handle, buffer, or collection of them."""

    @property
    def typeof(self) -> str: ...


PathOrUrl: TypeAlias = str | os.PathLike[str]
FileSource: TypeAlias = (
    PathOrUrl | bytes | bytearray | memoryview | IO[bytes] | int | JavaScriptValue
)
ModelSource: TypeAlias = FileSource | ModelProto | IrModel | Sequence[JavaScriptValue]
NamedFiles: TypeAlias = Mapping[str, FileSource] | Sequence[JavaScriptValue] | JavaScriptValue
ProgressOption: TypeAlias = Callable[[Progress], object] | bool | None


class Opening(NamedTuple):
    """The arguments of `open`, in its order."""

    source: ModelSource
    base: PathOrUrl | None = None
    files: NamedFiles | None = None
    headers: Mapping[str, str] | None = None
    cache: bool | PathOrUrl = False
    progress: ProgressOption = None
    file_system: bool = True

    def request(
        self, *, single_pass: bool = False, every_tensor: bool = False, lazy: bool = False
    ) -> Request:
        """It does no I/O. The arguments say how the model will be read: see `Options`."""
        source, base, files, headers, cache, progress, file_system = self
        if progress is True:
            from onnxfs._display.progress_bar import ProgressBar

            progress = ProgressBar()
        find = partial(_find_missing, lazy=lazy)
        options = Options(
            headers, cache, file_system, single_pass, find_missing=find, every_tensor=every_tensor
        )
        opener = Opener(Meter(progress or None), options)
        if is_ir(source):
            from onnxfs._interop.ir_import import ir_request

            return ir_request(source, base, files, opener)
        if is_proto(source):
            from onnxfs._interop.proto_source import ProtoSource

            return Request(ProtoSource(source, opener.meter), base, files, opener)
        return Request(source, base, files, opener)


def is_proto(value: object) -> bool:
    # Whoever holds a ModelProto has imported onnx already.
    return isinstance(value, getattr(sys.modules.get("onnx"), "ModelProto", ()))


def is_ir(value: object) -> TypeGuard[onnx_ir.Model]:
    return isinstance(value, getattr(sys.modules.get("onnx_ir"), "Model", ()))


async def _find_missing(cache: Cache, manifest: Manifest, *, lazy: bool) -> Missing:
    from onnxfs._open.coverage import find_missing

    if not lazy:
        return await find_missing(cache, manifest)
    from onnxfs._runtime.lazy.tables import table_records

    return await find_missing(cache, manifest, table_records)
