"""A model that is ready to run."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from onnxfs._base import driver
from onnxfs._base.closable import Closable
from onnxfs._base.messages import quote
from onnxfs._runtime.engine import Engine, NodeArg
from onnxfs._runtime.feeds import Signature, explained
from onnxfs._runtime.metadata import ModelMetadata
from onnxfs._runtime.state import State
from onnxfs.errors import EngineError

if TYPE_CHECKING:
    from onnxfs._runtime.lazy.inputs import TableInputs


class Session(Closable):
    """Like onnxruntime's `InferenceSession`, natively and in Pyodide. `Model.session` makes one.

    It outlives the model that it came from. Runs may overlap.
    """

    def __init__(self, engine: Engine, source: str, tables: TableInputs | None = None) -> None:
        self._engine: Engine | None = engine
        self._signature = Signature(engine, tables.names if tables else ())
        self._tables = tables
        self._source = source

    def get_inputs(self) -> list[NodeArg]:
        """The `name`, `type` and `shape` of what a run must be fed."""
        return _copies(a for a in self._open_engine().inputs if a.name in self._signature.inputs)

    def get_outputs(self) -> list[NodeArg]:
        """The `name`, `type` and `shape` of each output."""
        return _copies(self._open_engine().outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have a default, and that a run may also be fed."""
        return _copies(self._open_engine().overridable)

    def get_modelmeta(self) -> ModelMetadata:
        """What the model says about itself, such as its `custom_metadata_map`."""
        return self._open_engine().metadata()

    def get_providers(self) -> list[str]:
        """The execution providers in use, the preferred one first, by onnxruntime's names."""
        return list(self._open_engine().providers)

    def with_state(self, links: Mapping[str, str], initial: Mapping[str, Any]) -> State:
        """A loop whose state is not copied out of the runtime and back at each step.

        Args:
            links: For an output's name, the input that it feeds on the next step.
            initial: The first array for each of those inputs. They are copied.

        Raises:
            FeedError: A name, type or shape does not fit the model.
        """
        self._open_engine()
        return State(self, links, initial)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[Any]:
        """The named outputs, or with None all of them, as arrays that are the caller's own.

        Args:
            output_names: Which outputs to compute.
            input_feed: For each input's name, an array of its type, or nested lists.
            run_options: A dict of the runtime's own, or natively a `RunOptions`.

        Raises:
            FeedError: A name, type or shape does not fit the model.
            EngineError: The runtime failed.
        """
        names = self._signature.outputs(output_names)
        return driver.run(self._run(names, input_feed, run_options, {}), "run_async")

    async def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[Any]:
        """`run`, to be awaited: the named outputs, or with None all of them."""
        names = self._signature.outputs(output_names)
        return await driver.run_async(self._run(names, input_feed, run_options, {}))

    def close(self) -> None:
        """Release the runtime's memory. Runs under way finish, and their outputs stay valid."""
        self._engine = None
        tables, self._tables = self._tables, None
        if tables:
            tables.close()

    def __repr__(self) -> str:
        return f"<onnxfs.Session {quote(self._source)}{'' if self._engine else ', closed'}>"

    async def _run(
        self,
        names: Sequence[str],
        feeds: Mapping[str, Any],
        options: Any,
        state: Mapping[str, Any],
        kept: Sequence[str] = (),
    ) -> list[Any]:
        """Every way of running ends here. `state` is feeds that need no check."""
        # The reverse of the order in which `close`, perhaps on another thread, drops them.
        tables, engine = self._tables, self._open_engine()
        checked = self._signature.feeds(feeds, state)
        if tables:
            checked |= await tables.values_for(checked)
        try:
            return await engine.run(names, checked, options, kept)
        except EngineError as error:
            raise explained(error, self._signature.inputs, checked) from None

    def _open_engine(self) -> Engine:
        if (engine := self._engine) is None:
            raise ValueError("The session is closed. Make another with model.session().")
        return engine


def _copies(args: Iterable[NodeArg]) -> list[NodeArg]:
    """Callers write a batch size into a shape, which must not change what runs are held to."""
    return [arg._replace(shape=list(arg.shape)) for arg in args]
