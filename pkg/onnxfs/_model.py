"""An opened model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any

from onnxfs._base.closable import Closable
from onnxfs._base.driver import T, run, run_async
from onnxfs._base.locks import cached_property
from onnxfs._base.memory import Array
from onnxfs._base.messages import invalid_model, no_such, quote
from onnxfs._base.meter import Stats
from onnxfs._format.catalog import Catalog
from onnxfs._format.records import Record
from onnxfs._read.files import Files
from onnxfs.errors import Error, UnsupportedError

if TYPE_CHECKING:
    import onnx
    import onnx_ir

    from onnxfs._extract.declarations import Inputs
    from onnxfs._format.signature import ValueInfo
    from onnxfs._graph import Nodes
    from onnxfs._runtime.session import Session
    from onnxfs._tensor import Tensor


def _decoded(decode: Callable[[Model], T]) -> cached_property[T]:
    """An attribute that is parsed on first use, and names the file if that part is damaged."""

    @wraps(decode)
    def attribute(model: Model) -> T:
        try:
            return decode(model)
        except Error as error:
            raise invalid_model(model._files.model.label, error) from None

    return cached_property(attribute)


class Model(Closable):
    """The structure of a model, and its files, pinned as they were when opened.

    Attributes do no I/O. Reads may run on several threads or tasks at once. A model pickles by
    reference, so another process can read from the same versions of its files.
    """

    def __init__(self, catalog: Catalog, files: Files) -> None:
        self._catalog = catalog
        self._files = files

    @property
    def source(self) -> str:
        """The path or URL of the model file, without any query or login."""
        return self._files.model.label

    @property
    def size(self) -> int:
        """The size of the model file, without its data files."""
        return self._catalog.outline.size

    @cached_property
    def initializers(self) -> Mapping[str, Tensor]:
        """The main graph's initializers by name, in file order."""
        return self._tensors_of(self._catalog.initializers)

    @cached_property
    def tensors(self) -> Mapping[str, Tensor]:
        """Every tensor: initializers by name, others by place, such as `node[3].value`."""
        return self._tensors_of(self._records)

    @_decoded
    def constants(self) -> Mapping[str, Tensor]:
        """The values of the main graph's Constant nodes, by the name of each node's output."""
        from onnxfs._graph import constants

        return constants(self._catalog, self._files)

    @_decoded
    def nodes(self) -> Nodes:
        """The main graph's nodes in file order, each decoded when it is first used."""
        from onnxfs._graph import main_nodes

        return main_nodes(self._catalog, self._files)

    @_decoded
    def inputs(self) -> list[ValueInfo]:
        """What a run must be fed. Inputs that an initializer supplies are left out."""
        from onnxfs._format.signature import inputs

        return inputs(self._catalog)

    @_decoded
    def outputs(self) -> list[ValueInfo]:
        from onnxfs._format.signature import outputs

        return outputs(self._catalog)

    @_decoded
    def opsets(self) -> dict[str, int]:
        """The version of each operator domain. ONNX's own domain is `""`."""
        from onnxfs._format.signature import opsets

        return opsets(self._catalog.outline)

    @_decoded
    def metadata(self) -> dict[str, str]:
        """The model's `metadata_props`."""
        from onnxfs._format.signature import metadata

        return metadata(self._catalog.outline)

    @_decoded
    def ir_version(self) -> int:
        from onnxfs._format.signature import ir_version

        return ir_version(self._catalog.outline)

    @_decoded
    def producer(self) -> str:
        """The name and version of the program that wrote the model."""
        from onnxfs._format.signature import producer

        return producer(self._catalog.outline)

    @_decoded
    def operators(self) -> dict[str, int]:
        """How often each operator occurs, commonest first, subgraphs and functions included."""
        catalog = self._catalog
        nodes = (catalog.node(site) for site in catalog.sites() if site.kind == "Node")
        names = (f"{node.domain}.{node.op_type}" if node.domain else node.op_type for node in nodes)
        return dict(Counter(names).most_common())

    @property
    def files(self) -> list[str]:
        """Each data file that any tensor names, once, relative to the model's directory."""
        locations = dict.fromkeys(r.location or "" for r in self._catalog.external_records())
        return list(dict.fromkeys(self._files.at(location).path for location in locations))

    @property
    def stats(self) -> Stats:
        """Requests and bytes so far."""
        return self._files.model.meter.stats

    def read(self, names: Iterable[str] | None = None, *, copy: bool = True) -> dict[str, Array]:
        """Arrays for these keys of `tensors` or `constants`, by default for every initializer.

        Only their bytes are read. Neighbouring ranges are merged and read concurrently.
        `copy` is as for `Tensor.numpy`.

        Raises:
            KeyError: The model has no such tensor.
            MissingDataError: A data file is not there.
            ContainmentError: A location leaves the model's directory, or is hidden.
            SourceChangedError: A file is no longer the one that was opened.
            FormatError: A tensor contradicts itself or its file.
            TransportError: A host refused, or could not be reached.
        """
        return run(self._read(names, copy=copy), "read_async")

    async def read_async(
        self, names: Iterable[str] | None = None, *, copy: bool = True
    ) -> dict[str, Array]:
        """`read`, to be awaited: arrays for these keys, by default for every initializer."""
        return await run_async(self._read(names, copy=copy))

    def extract(self, *, outputs: Iterable[str], inputs: Inputs | None = None) -> Model:
        """A model of only what these values need. It does no I/O, so it never has to be awaited.

        The result reads from this model's pinned files, which stay open until both are closed.
        A type that the file does not declare is inferred if onnx is installed.

        Args:
            outputs: The names of any values of the main graph.
            inputs: The values to cut at. By default, the model's inputs that are needed. A dict
                also gives each one's type: a dtype, a dtype and a shape, or None to look it up.

        Raises:
            KeyError: The model has no such value.
            FeedError: `inputs` leaves a value unfed, or names one whose type is not known.
        """
        from onnxfs._extract.part import extract

        return Model(*extract(self._catalog, self._files, outputs, inputs))

    async def extract_async(self, *, outputs: Iterable[str], inputs: Inputs | None = None) -> Model:
        """`extract`, to be awaited: a model of only what these values need."""

        async def job() -> Model:
            return self.extract(outputs=outputs, inputs=inputs)

        return await run_async(job())

    def to_onnx(self, *, weights: bool = True) -> onnx.ModelProto:
        """The model as an `onnx.ModelProto` with every tensor loaded, in one copy.

        With `weights=False`, large tensors are external references instead, to the data files or
        to the model file itself, and are not read. `onnxfs.open(proto, base=...)` reads them from
        the same versions of those files, or raises `SourceChangedError`.

        Raises:
            MissingPackageError: onnx is not installed.
            Error: Whatever `read` would raise.
        """
        return run(self._to_onnx(weights=weights), "to_onnx_async")

    async def to_onnx_async(self, *, weights: bool = True) -> onnx.ModelProto:
        """`to_onnx`, to be awaited: the model as an `onnx.ModelProto`."""
        return await run_async(self._to_onnx(weights=weights))

    def to_ir(self) -> onnx_ir.Model:
        """The model as an `onnx_ir.Model`, whose tensors read from the pinned files when asked.

        It reads the structure, and no weights. `open` and `save` take the result, edited or not.

        Raises:
            MissingPackageError: onnx-ir is not installed.
            UnsupportedError: The model holds something that onnx-ir would drop.
        """
        return run(self._to_ir(), "to_ir_async")

    async def to_ir_async(self) -> onnx_ir.Model:
        """`to_ir`, to be awaited: the model as an `onnx_ir.Model` with lazy tensors."""
        return await run_async(self._to_ir())

    def verify(self) -> list[Error]:
        """Every problem with the tensors and their files, as the errors that reading would raise.

        Reads values in typed fields, and the whole of each file that has a `checksum`.
        """
        return run(self._verify(), "verify_async")

    async def verify_async(self) -> list[Error]:
        """`verify`, to be awaited: every problem with the tensors and their files."""
        return await run_async(self._verify())

    def session(
        self,
        *,
        ort: Any = None,
        providers: Sequence[Any] | None = None,
        options: Any = None,
        lazy: bool = False,
    ) -> Session:
        """Hand the model to onnxruntime, or in Pyodide to onnxruntime-web. Reads every weight.

        Args:
            ort: The runtime's module, if you have one. In Pyodide also its URL.
            providers: The runtime's execution providers.
            options: A dict of session options, or natively an `onnxruntime.SessionOptions`.
            lazy: Leave large look-up tables unread, and fetch the rows that each run needs.

        Raises:
            MissingPackageError: The runtime is not installed.
            EngineError: It cannot load the model.
            Error: Whatever `read` would raise.
        """
        return run(self._session(ort, providers, options, lazy=lazy), "session_async")

    async def session_async(
        self,
        *,
        ort: Any = None,
        providers: Sequence[Any] | None = None,
        options: Any = None,
        lazy: bool = False,
    ) -> Session:
        """`session`, to be awaited: hand the model to ONNX Runtime."""
        return await run_async(self._session(ort, providers, options, lazy=lazy))

    def close(self) -> None:
        """Release files and connections. Arrays already returned stay valid."""
        self._files.close()

    def __reduce__(self) -> tuple[Any, ...]:
        from onnxfs._read.reader import pin_for_pickling

        run(pin_for_pickling(self._files, self._catalog.external_records()), "read_async")
        return Model, (self._catalog, self._files)

    def __repr__(self) -> str:
        records = self._catalog.initializers.values()
        size = sum(record.nbytes for record in records)
        return f"<onnxfs.Model {quote(self.source)}: {len(records):,} initializers, {size:,} bytes>"

    def _repr_html_(self) -> str:
        from onnxfs._display.notebook import model_html

        return model_html(self)

    @_decoded
    def _records(self) -> dict[str, Record]:
        return {entry.key: entry.record for entry in self._catalog.entries}

    def _tensors_of(self, records: Mapping[str, Record]) -> Mapping[str, Tensor]:
        from onnxfs._tensor import Tensors

        return Tensors.of(records, self._files)

    def _record(self, key: str) -> Record:
        """The stored tensor that `replace=` means by a key."""
        tensor = self._tensor(key)
        if tensor._files is not self._files:
            raise UnsupportedError(
                f"The Constant {quote(key)} holds plain numbers or text, and no tensor to replace. "
                "Edit its attribute in the result of to_ir(), and save that."
            )
        return tensor._record

    def _tensor(self, key: str) -> Tensor:
        """By a key of `tensors`, or failing that of `constants`."""
        # Listing `tensors` goes through every node, and each key that is a place has an index.
        is_place = isinstance(key, str) and "[" in key
        stored = self.tensors if is_place else self.initializers
        if (tensor := stored.get(key) or self.constants.get(key)) is None:
            raise no_such("tensor", key, [*self.initializers, *self.constants, *self.tensors])
        return tensor

    async def _read(self, names: Iterable[str] | None, *, copy: bool) -> dict[str, Array]:
        from onnxfs._read.arrays import read_arrays

        stored = self._catalog.initializers
        keys = list(stored if names is None else [names] if isinstance(names, str) else names)
        # The values of a Constant that holds no tensor are read from memory.
        wanted: dict[Files, dict[str, Record]] = {self._files: {}}
        for key in keys:
            if record := stored.get(key):
                wanted[self._files][key] = record
            else:
                tensor = self._tensor(key)
                wanted.setdefault(tensor._files, {})[key] = tensor._record
        arrays: dict[str, Array] = {}
        for files, records in wanted.items():
            values = await read_arrays(files, list(records.values()), copy=copy)
            arrays.update(zip(records, values, strict=True))
        return {key: arrays[key] for key in keys}

    # These import on first use, since Pyodide compiles each module from source.

    async def _to_onnx(self, *, weights: bool) -> onnx.ModelProto:
        from onnxfs._interop.proto_export import to_proto

        proto: onnx.ModelProto = await to_proto(self._catalog, self._files, weights=weights)
        return proto

    async def _to_ir(self) -> onnx_ir.Model:
        from onnxfs._interop.ir_export import to_ir

        return await to_ir(self._catalog, self._files)

    async def _verify(self) -> list[Error]:
        from onnxfs._read.verify import verify

        return await verify(self._catalog, self._files)

    async def _session(
        self, ort: Any, providers: Sequence[Any] | None, options: Any, *, lazy: bool
    ) -> Session:
        from onnxfs._runtime.choose import runtime_for
        from onnxfs._runtime.loading import create_session

        runtime = runtime_for(ort, providers, options, self._files.cache)
        return await create_session(self._catalog, self._files, runtime, lazy=lazy)
