"""A model that is ready to run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from onnxfs._base import driver
from onnxfs._base.closable import Closable
from onnxfs._base.messages import quote
from onnxfs._runtime.engine import Engine, NodeArg, SuppliedInputs
from onnxfs._runtime.feeds import Signature


class Session(Closable):
    """Like onnxruntime's `InferenceSession`, natively and in Pyodide. `Model.session` makes one.

    It outlives the model that it came from. Runs may overlap.
    """

    def __init__(self, engine: Engine, source: str, supplied: SuppliedInputs | None = None) -> None:
        self._engine: Engine | None = engine
        self._signature = Signature(engine, supplied.names if supplied else ())
        self._supplied = supplied
        self._source = source

    def get_inputs(self) -> list[NodeArg]:
        """The `name`, `type` and `shape` of what a run must be fed."""
        return [arg for arg in self._open_engine().inputs if arg.name in self._signature.inputs]

    def get_outputs(self) -> list[NodeArg]:
        """The `name`, `type` and `shape` of each output."""
        return list(self._open_engine().outputs)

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
            run_options: The runtime's own.

        Raises:
            FeedError: A name, type or shape does not fit the model.
            EngineError: The runtime failed.
        """
        return driver.run(self._run(output_names, input_feed, run_options), "run_async")

    async def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[Any]:
        """`run`, to be awaited: the named outputs, or with None all of them."""
        return await driver.run_async(self._run(output_names, input_feed, run_options))

    def close(self) -> None:
        """Release the runtime's memory. Runs under way finish, and their outputs stay valid."""
        engine, self._engine = self._engine, None
        if engine:
            engine.close()
        if self._supplied:
            self._supplied.close()

    def __repr__(self) -> str:
        return f"<onnxfs.Session {quote(self._source)}{'' if self._engine else ', closed'}>"

    async def _run(
        self, names: Sequence[str] | None, feeds: Mapping[str, Any], options: Any
    ) -> list[Any]:
        engine, signature = self._open_engine(), self._signature
        names, checked = signature.outputs(names), signature.feeds(feeds)
        if self._supplied:
            checked |= await self._supplied.values_for(checked)
        return await engine.run(names, checked, options)

    def _open_engine(self) -> Engine:
        if (engine := self._engine) is None:
            raise ValueError("The session is closed. Make another with model.session().")
        return engine
