"""A loop's state, which stays in the runtime from one step to the next."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from onnxfs._base import driver
from onnxfs._base.closable import Closable
from onnxfs._base.driver import Job
from onnxfs._base.locks import new_lock
from onnxfs._base.messages import quote
from onnxfs.errors import FeedError

if TYPE_CHECKING:
    import asyncio

    from onnxfs._runtime.session import Session


class State(Closable):
    """Runs a session in steps, with some outputs of each step as inputs of the next.

    `Session.with_state` makes one. A step that fails or is cancelled leaves it as it was.
    Several states may share a session.
    """

    def __init__(
        self, session: Session, links: Mapping[str, str], initial: Mapping[str, Any]
    ) -> None:
        signature = session._signature
        self._session: Session | None = session
        self._linked_outputs, self._linked_inputs = list(links), list(links.values())
        self._initial = signature.first_state(links, initial)
        self._values = dict(self._initial)
        self._unlinked = [name for name in signature.outputs(None) if name not in links]
        self._stepping = new_lock()
        self._queue: asyncio.Lock | None = None

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[Any]:
        """Take one step, and give the named outputs.

        Args:
            output_names: Which outputs to copy out. None means all that are not linked.
            input_feed: The inputs that are not linked, as for `Session.run`.
            run_options: As for `Session.run`.

        Raises:
            FeedError: A name, type or shape does not fit the model.
            EngineError: The runtime failed.
        """
        self._begin()
        try:
            before = self._values
            step = self._step(output_names, input_feed, run_options)
            return self._advance(before, driver.run(step, "run_async"))
        finally:
            self._stepping.release()

    async def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[Any]:
        """`run`, to be awaited: one step. Steps that overlap are taken in turn."""
        if self._queue is None:
            import asyncio

            self._queue = asyncio.Lock()
        async with self._queue:
            self._begin()
            try:
                before = self._values
                step = self._step(output_names, input_feed, run_options)
                # Not part of the job, whose thread may finish after its caller was cancelled.
                return self._advance(before, await driver.run_async(step))
            finally:
                self._stepping.release()

    def reset(self) -> None:
        """Go back to the initial arrays."""
        self._open_session()
        self._values = dict(self._initial)

    def close(self) -> None:
        """Release the state's memory. The session stays open."""
        self._session, self._initial, self._values = None, {}, {}

    def __repr__(self) -> str:
        closed = "" if self._session else ", closed"
        return f"<onnxfs.State: {len(self._linked_inputs)} links{closed}>"

    def _begin(self) -> None:
        if not self._stepping.acquire(blocking=False):
            raise RuntimeError(
                "This state is in the middle of a step. Wait for it, or give each thread a state."
            )

    def _step(
        self, names: Sequence[str] | None, feeds: Mapping[str, Any], options: Any
    ) -> Job[list[Any]]:
        session = self._open_session()
        for name in feeds:
            if name in self._values:
                raise FeedError(f"Input {quote(name)} comes from the state. Leave it out.")
        names = session._signature.outputs(names) if names else self._unlinked
        return session._run(names, feeds, options, self._values, self._linked_outputs)

    def _advance(self, before: dict[str, Any], results: list[Any]) -> list[Any]:
        shown = len(results) - len(self._linked_inputs)
        if self._values is before:  # Otherwise it was reset or closed during the step.
            self._values = dict(zip(self._linked_inputs, results[shown:], strict=True))
        return results[:shown]

    def _open_session(self) -> Session:
        if self._session is None:
            raise ValueError("The state is closed. Make another with session.with_state().")
        return self._session
