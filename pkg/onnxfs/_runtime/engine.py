"""What a session needs of a runtime, and what the two runtimes have in common."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from onnxfs._base import dtypes
from onnxfs._base.messages import printable
from onnxfs.errors import EngineError

TENSOR_TYPES = {f"tensor({type_.onnx_name})": type_ for type_ in dtypes.BY_NAME.values()}
"""Element types, by the way that ONNX Runtime spells a tensor of them."""

_LONGEST_REASON = 2000


class NodeArg(NamedTuple):
    """An input or output, as onnxruntime describes it."""

    name: str
    type: str
    shape: list[int | str | None]
    """Empty for a scalar, and when the rank is unknown."""


class Engine(Protocol):
    """A model that a runtime has loaded."""

    inputs: list[NodeArg]
    outputs: list[NodeArg]
    overridable: list[NodeArg]
    """Initializers that a run may replace."""

    async def run(self, names: Sequence[str], feeds: dict[str, Any], options: Any) -> list[Any]:
        """The named outputs. Names and feeds have been checked."""

    def close(self) -> None:
        """Release the model, once the runs under way have ended."""


def engine_error(action: str, reason: str) -> EngineError:
    """The runtime's `reason` quotes names from the model, so it is escaped."""
    shown = printable(reason[:_LONGEST_REASON].strip())
    return EngineError(f"ONNX Runtime could not {action} the model: {shown}")
