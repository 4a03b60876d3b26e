"""From a model's files to a session: read the weights while the runtime starts, and hand over."""

from __future__ import annotations

from typing import Any

from onnxfs._base import platform
from onnxfs._base.driver import Job
from onnxfs._base.waiting import together
from onnxfs._format.catalog import Catalog
from onnxfs._read.files import Files
from onnxfs._runtime.engine import Runtime
from onnxfs._runtime.handoff import hand_off
from onnxfs._runtime.session import Session


async def create_session(
    catalog: Catalog, files: Files, runtime: Runtime, *, lazy: bool = False
) -> Session:
    jobs: list[Job[Any]] = [hand_off(catalog, files, runtime), runtime.start()]
    handoff, _ = await together(jobs, len(jobs) if platform.IN_EMSCRIPTEN else 1)
    return Session(await runtime.load(handoff), files.model.label)
