"""onnxruntime's functions, which describe and set up the runtime as a whole."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

__all__ = [
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_version_string",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_seed",
]

CPU = "CPUExecutionProvider"


@dataclass
class _Settings:
    runtime: Any = None
    version: str = ""
    severity: int = 2
    verbosity: int = 0
    is_seeded: bool = False


settings = _Settings()


def get_available_providers() -> list[str]:
    return [CPU]


def get_all_providers() -> list[str]:
    return [CPU]


def get_device() -> str:
    return "CPU"


def get_version_string() -> str:
    return settings.version


def get_build_info() -> str:
    return f"onnxruntime-web {settings.version}, through onnxfs"


def set_default_logger_severity(severity: int) -> None:
    """For the sessions that are made from now on."""
    if severity not in range(5):
        raise RuntimeError("The logging severity must be from 0 (verbose) to 4 (fatal).")
    settings.severity = severity


def set_default_logger_verbosity(verbosity: int) -> None:
    """For the sessions that are made from now on."""
    settings.verbosity = verbosity


def set_seed(seed: int) -> None:
    """onnxruntime-web takes no seed. So from now on, a model that draws at random is refused."""
    settings.is_seeded = True


def enable_telemetry_events() -> None:
    """onnxruntime-web has no telemetry."""


def disable_telemetry_events() -> None:
    """onnxruntime-web has no telemetry."""


def preload_dlls(*_: object, **__: object) -> None:
    """The CPU provider needs no libraries."""
