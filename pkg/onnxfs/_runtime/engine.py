"""What a session needs of a runtime, and what the two runtimes have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple, Protocol

from onnxfs._base import dtypes
from onnxfs._base.dtypes import DataType
from onnxfs._base.memory import Array
from onnxfs._base.ranges import Target
from onnxfs._format.catalog import Catalog
from onnxfs._format.rewrite import GraphEdits
from onnxfs._format.signature import ValueInfo
from onnxfs._runtime.metadata import ModelMetadata

TENSOR_TYPES = {f"tensor({type_.onnx_name})": type_ for type_ in dtypes.BY_NAME.values()}
"""Element types, by the way that ONNX Runtime spells a tensor of them."""


class NodeArg(NamedTuple):
    """An input or output, as onnxruntime describes it."""

    name: str
    type: str
    shape: list[int | str | None]
    """Empty for a scalar, and when the rank is unknown."""


class Needs(NamedTuple):
    """How a runtime wants one model."""

    takes_files: bool = True
    """False if every weight has to be inside the stub."""
    graph_edits: GraphEdits = GraphEdits({}, [])
    not_read: Collection[str] = ()
    """Initializers that the caller's options supply. Their data files need not exist."""
    allows_lazy_tables: bool = True
    """False if the caller's options may replace a table, or write out the model."""


class Handoff(NamedTuple):
    """A model as a runtime gets it."""

    catalog: Catalog
    """Of the model as it was opened."""
    stub: Target
    """The model file, which refers to `files` for its large weights."""
    files: dict[str, Any]
    """In-memory files by name: each from the runtime's allocator, or an unread Blob."""
    added_inputs: list[ValueInfo]
    """Inputs that the stub has, and the catalog lacks."""


class Runtime(Protocol):
    """ONNX Runtime, with the caller's settings, for making one session."""

    shard_size: int
    """The most bytes of several weights that may share an in-memory file."""

    def needs(self, catalog: Catalog) -> Needs:
        """Raises if the runtime could not take the model. No weight has been read yet."""

    def allocator(self, total: int) -> Callable[[int], Target]:
        """Gives buffers that the runtime can load from, of about `total` bytes in all."""

    async def start(self) -> None:
        """Fetch and compile the runtime, unless that is done. Weights are read meanwhile."""

    async def load(self, handoff: Handoff) -> Engine: ...


class Resident(ABC):
    """A tensor that stays in a runtime's own memory. A run takes it as a feed, uncopied."""

    @abstractmethod
    def describe(self) -> tuple[DataType, tuple[int, ...]]:
        """Its element type and shape."""

    @abstractmethod
    async def read(self) -> Array:
        """A copy."""


class Engine(Protocol):
    """A model that a runtime has loaded. The runtime releases it with its last reference."""

    inputs: list[NodeArg]
    outputs: list[NodeArg]
    overridable: list[NodeArg]
    """Initializers that a run may replace."""
    providers: list[str]

    def metadata(self) -> ModelMetadata: ...

    async def run(
        self, names: Sequence[str], feeds: dict[str, Any], options: Any, kept: Sequence[str] = ()
    ) -> list[Any]:
        """The outputs in `names`, and after them those in `kept`. All has been checked.

        A kept output is in whatever form is cheapest to feed back: a `Resident`, or an array.
        """

    def close(self) -> None:
        """Release the model now. Only for an engine that no session has been given."""
