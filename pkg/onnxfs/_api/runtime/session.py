"""A model that is ready to run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from onnxfs._api.closable import Closable
from onnxfs._api.runtime.engine import Engine, NodeArg
from onnxfs._api.runtime.feeds import Signature
from onnxfs._plans.drivers import blocking, twin
from onnxfs._storage import platform
from onnxfs._vocabulary.errors import quote
from onnxfs._vocabulary.steps import Plan

if TYPE_CHECKING:
    from onnxfs._api.model import Model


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

    @blocking
    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
    ) -> Plan[list[Any]]:
        """The named outputs, or with None all of them, as arrays that are the caller's own.

        `input_feed` maps each input's name to an array of its type, or to nested lists.
        """
        engine, signature = self._open_engine(), self._signature
        return engine.run(signature.outputs(output_names), signature.feeds(input_feed), run_options)

    run_async = twin(run)

    def close(self) -> None:
        """Release the runtime's memory. Runs under way finish, and their outputs stay valid."""
        engine, self._engine = self._engine, None
        if engine:
            engine.close()

    def __repr__(self) -> str:
        return f"<onnxfs.Session {quote(self._source)}{'' if self._engine else ', closed'}>"

    def _open_engine(self) -> Engine:
        if (engine := self._engine) is None:
            raise ValueError("The session is closed. Make another with model.session().")
        return engine


def create_session(
    model: Model, *, ort: Any, providers: Sequence[Any] | None, options: Any
) -> Plan[Session]:
    if platform.IN_PYODIDE:
        platform.require_javascript("Running a model")
        from onnxfs._api.runtime.web.engine import load
    else:
        from onnxfs._api.runtime.native import load  # type: ignore[assignment]

    if isinstance(providers, str):
        providers = [providers]
    return Session((yield from load(model, ort, providers, options)), model.source)
