"""`SessionOptions`, `RunOptions` and their enums."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import MISSING, dataclass, field, fields
from enum import IntEnum
from typing import Any, NoReturn

from onnxfs._api.compat.exceptions import unavailable
from onnxfs._base.messages import quote

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "RunOptions",
    "SessionOptions",
]


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


@dataclass(slots=True, eq=False)
class _Options:
    logid: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    _entries: dict[str, str] = field(default_factory=dict, repr=False)

    def as_dict(self) -> dict[str, Any]:
        """What was changed, so that the rest has the defaults that suit WebAssembly."""
        changed = {
            each.name: getattr(self, each.name)
            for each in fields(self)
            if each.default is not MISSING and getattr(self, each.name) != each.default
        }
        return changed | {"extra": self._entries}

    def _entry(self, key: str) -> str:
        if key not in self._entries:
            raise RuntimeError(f"The options have no configuration entry {quote(key)}.")
        return self._entries[key]


@dataclass(slots=True, eq=False)
class RunOptions(_Options):
    terminate: bool = False
    only_execute_path_to_fetches: bool = False

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return self._entry(key)

    def add_active_adapter(self, *_: object) -> NoReturn:
        raise unavailable("RunOptions.add_active_adapter")


@dataclass(slots=True, eq=False)
class SessionOptions(_Options):
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    _dimensions: dict[str, int] = field(default_factory=dict, repr=False)
    _files: dict[str, Any] = field(default_factory=dict, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entry(key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._dimensions[name] = size

    def add_external_initializers_from_files_in_memory(
        self, names: Sequence[str], buffers: Sequence[Any], lengths: Sequence[int]
    ) -> None:
        for name, buffer, length in zip(names, buffers, lengths, strict=True):
            self._files[name] = memoryview(buffer).cast("B")[:length]

    def has_providers(self) -> bool:
        return False

    def add_free_dimension_override_by_denotation(self, *_: object) -> NoReturn:
        raise unavailable("SessionOptions.add_free_dimension_override_by_denotation")

    def add_initializer(self, *_: object) -> NoReturn:
        raise unavailable("SessionOptions.add_initializer")

    def add_external_initializers(self, *_: object) -> NoReturn:
        raise unavailable("SessionOptions.add_external_initializers")

    def register_custom_ops_library(self, *_: object) -> NoReturn:
        raise unavailable("SessionOptions.register_custom_ops_library")

    def as_dict(self) -> dict[str, Any]:
        return _Options.as_dict(self) | {"freeDimensionOverrides": self._dimensions}
