"""A model that is ready to run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from onnxfs._base import driver, platform
from onnxfs._base.closable import Closable
from onnxfs._base.messages import quote
from onnxfs._format.catalog import Catalog
from onnxfs._read.files import Files
from onnxfs._runtime.engine import Engine, NodeArg
from onnxfs._runtime.feeds import Signature


class Session(Closable):
    """Like onnxruntime's `InferenceSession`, natively and in Pyodide. `Model.session` makes one.

    It outlives the model that it came from. Runs may overlap.
    """

    def __init__(self, engine: Engine, source: str) -> None:
        self._engine: Engine | None = engine
        self._signature = Signature(engine)
        self._source = source

    def get_inputs(self) -> list[NodeArg]:
        """The `name`, `type` and `shape` of what a run must be fed."""
        return list(self._open_engine().inputs)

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

    def __repr__(self) -> str:
        return f"<onnxfs.Session {quote(self._source)}{'' if self._engine else ', closed'}>"

    def _run(
        self, names: Sequence[str] | None, feeds: Mapping[str, Any], options: Any
    ) -> driver.Job[list[Any]]:
        engine, signature = self._open_engine(), self._signature
        return engine.run(signature.outputs(names), signature.feeds(feeds), options)

    def _open_engine(self) -> Engine:
        if (engine := self._engine) is None:
            raise ValueError("The session is closed. Make another with model.session().")
        return engine


async def create_session(
    catalog: Catalog, files: Files, *, ort: Any, providers: Sequence[Any] | None, options: Any
) -> Session:
    if platform.IN_EMSCRIPTEN:
        platform.require_javascript("Running a model")
        from onnxfs._runtime.web.engine import load
    else:
        from onnxfs._runtime.native import load  # type: ignore[assignment]

    if isinstance(providers, str):
        providers = [providers]
    return Session(await load(catalog, files, ort, providers, options), files.model.label)
