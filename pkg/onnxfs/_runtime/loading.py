"""From a model's files to a session: read the weights while the runtime starts, and hand over."""

from __future__ import annotations

import functools
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from importlib import import_module
from typing import TYPE_CHECKING, Any

from onnxfs._base import platform
from onnxfs._base.driver import Job
from onnxfs._base.meter import Meter
from onnxfs._base.ranges import Target
from onnxfs._base.waiting import together
from onnxfs._format.catalog import Catalog
from onnxfs._format.scanner import Hole, Scanner
from onnxfs._open.load import Request, open_in_one_pass
from onnxfs._open.payloads import Payloads
from onnxfs._read.files import Files
from onnxfs._runtime.engine import Handoff, Runtime
from onnxfs._runtime.handoff import hand_off
from onnxfs._runtime.session import Session
from onnxfs.errors import EngineError

if TYPE_CHECKING:
    from onnxfs._runtime.lazy.inputs import TableInputs

_Opened = tuple[Catalog, Files, Payloads | None]


async def create_session(
    catalog: Catalog, files: Files, runtime: Runtime, *, lazy: bool = False
) -> Session:
    """For a model that is open."""

    async def opened() -> _Opened:
        return catalog, files, None

    return await _load(opened, files.model.meter, runtime, lazy=lazy)


async def load_session(request: Request, runtime: Runtime, *, lazy: bool) -> Session:
    """A remote model file streams by once, into buffers that the runtime loads from."""
    allocator = functools.cache(runtime.allocator)
    is_table = None
    if lazy:
        from onnxfs._runtime.lazy.skipping import TableSpotter

        is_table = TableSpotter()

    def choose(scanner: Scanner, hole: Hole) -> Target | None:
        if is_table and is_table(scanner, hole):
            return None
        return allocator(scanner.size)(hole.stop - hole.start)

    async def opened() -> _Opened:
        catalog, files, payloads = await open_in_one_pass(request, choose, hops=lazy)
        held.callback(files.close)
        return catalog, files, payloads

    with ExitStack() as held:
        return await _load(opened, request.opener.meter, runtime, lazy=lazy)


async def _load(
    open_model: Callable[[], Awaitable[_Opened]], meter: Meter, runtime: Runtime, *, lazy: bool
) -> Session:
    async def read() -> tuple[Handoff, Files, TableInputs | None]:
        catalog, files, payloads = await open_model()
        tables = None
        if lazy and runtime.needs(catalog).allows_lazy_tables:
            from onnxfs._runtime.lazy.inputs import table_inputs

            if tables := table_inputs(catalog, files):
                on_failure.callback(tables.close)
        handoff = await hand_off(catalog, files, runtime, payloads, tables)
        meter.announce("starting", files.model.label)
        return handoff, files, tables

    async def start() -> None:
        await runtime.start()
        if lazy:  # Pyodide compiles it while the weights are still arriving.
            import_module("onnxfs._runtime.lazy.inputs")

    with meter.task(), ExitStack() as on_failure:
        # Natively there is nothing to start, and a thread would cost more than a small model.
        width = 2 if platform.IN_EMSCRIPTEN else 1
        jobs: list[Job[Any]] = [start(), read()]
        _, (handoff, files, tables) = await together(jobs, width)
        meter.announce("loading", files.model.label)
        try:
            engine = await runtime.load(handoff)
        except EngineError:
            await _confirm_blobs(files)
            raise
        on_failure.callback(engine.close)
        await _confirm_blobs(files)
        on_failure.pop_all()
    return Session(engine, files.model.label, tables)


async def _confirm_blobs(files: Files) -> None:
    """The runtime reads Files itself. One that changed is why it failed, or why it should have."""
    for source in dict.fromkeys(files.open_sources):
        if source.blob(0, 0) is not None:
            await source.confirm()
