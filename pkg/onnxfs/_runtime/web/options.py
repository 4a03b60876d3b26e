"""Checks providers and options, and puts onnxruntime's spellings into onnxruntime-web's."""

from __future__ import annotations

import operator
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import js
from pyodide.ffi import JsProxy, to_js

from onnxfs._base.messages import quote
from onnxfs._runtime.options import (
    CHOICES,
    DATA_FOLDER,
    arguments,
    choice,
    config_text,
    not_options,
    unknown_option,
)
from onnxfs.errors import UnsupportedError

PROVIDERS = {
    "CPUExecutionProvider": "wasm",
    "WebGpuExecutionProvider": "webgpu",
    "WebNNExecutionProvider": "webnn",
}


class _Names(NamedTuple):
    """The options of a session, or of a run."""

    subject: str
    renamed: dict[str, str]
    """onnxruntime's names for onnxruntime-web's options."""
    web_only: tuple[str, ...]
    ignored: tuple[str, ...]
    """onnxruntime's hints that change no result, and that onnxruntime-web lacks."""
    unsupported: tuple[str, ...]
    add_entry: str


_LOGGING = {"log_severity_level": "logSeverityLevel", "log_verbosity_level": "logVerbosityLevel"}
_SESSION = _Names(
    "A session",
    _LOGGING
    | {
        "logid": "logId",
        "graph_optimization_level": "graphOptimizationLevel",
        "execution_mode": "executionMode",
        "enable_cpu_mem_arena": "enableCpuMemArena",
        "enable_mem_pattern": "enableMemPattern",
        "enable_profiling": "enableProfiling",
        "profile_file_prefix": "profileFilePrefix",
        "intra_op_num_threads": "intraOpNumThreads",
        "inter_op_num_threads": "interOpNumThreads",
    },
    (
        *("executionProviders", "freeDimensionOverrides", "preferredOutputLocation"),
        *("enableGraphCapture", "optimizedModelFilePath", "epContextDataRead"),
    ),
    ("enable_mem_reuse", "execution_order", "use_deterministic_compute", "use_per_session_threads"),
    (
        *("optimized_model_filepath", "register_custom_ops_library", "add_initializer"),
        *("add_external_initializers", "add_external_initializers_from_files_in_memory"),
        *("add_free_dimension_override_by_denotation", "externalData"),
    ),
    "add_session_config_entry",
)
_RUN = _Names(
    "A run",
    _LOGGING | {"logid": "tag", "terminate": "terminate"},
    ("activeLoraAdapters",),
    ("only_execute_path_to_fetches",),
    ("add_active_adapter",),
    "add_run_config_entry",
)
_OVERRIDE = "add_free_dimension_override_by_name"


def session_options(options: Any, providers: Sequence[Any] | None) -> dict[str, Any]:
    """onnxruntime-web's session options, with the providers among them."""
    given = _as_dict(options)
    override = given.pop(_OVERRIDE, None)
    web = _translated(given, _SESSION)
    # The model that the runtime gets refers to files in memory, not to any in a folder.
    web.get("extra", {}).pop(DATA_FOLDER, None)
    if override:
        name, size = override
        web["freeDimensionOverrides"] = {**web.get("freeDimensionOverrides", {}), name: size}
    if providers is None:
        providers = web.get("executionProviders")
    if providers is not None:
        known = [each for each in map(_provider, providers) if each is not None]
        web["executionProviders"] = known or ["wasm"]
    return web


def run_options(options: Any) -> dict[str, Any]:
    web = _translated(_as_dict(options), _RUN)
    # WebAssembly builds have no arena, and fail a run that asks to shrink one.
    web.get("extra", {}).pop("memory.enable_memory_arena_shrinkage", None)
    return web


def provider_names(options: dict[str, Any]) -> list[str]:
    def name_of(provider: Any) -> Any:
        return provider["name"] if isinstance(provider, Mapping) else provider.name

    providers = options.get("executionProviders", ())
    return [each if isinstance(each, str) else name_of(each) for each in providers]


def to_javascript(options: dict[str, Any]) -> Any:
    return to_js(options, dict_converter=js.Object.fromEntries, create_pyproxies=False)


def _as_dict(options: Any) -> dict[str, Any]:
    options = options.to_py() if isinstance(options, JsProxy) else options
    # The options of the `onnxruntime` module that `install_onnxruntime` provides.
    options = options.as_dict() if hasattr(options, "as_dict") else options
    if not (options is None or isinstance(options, Mapping)):
        raise not_options(options)
    return dict(options or {})


def _translated(given: dict[str, Any], names: _Names) -> dict[str, Any]:
    web: dict[str, Any] = {}
    entries: dict[str, str] = {}
    for key, value in given.items():
        name = names.renamed.get(key, key)
        if key == "extra":
            entries.update(_flattened(value, ""))
        elif "." in key or key == names.add_entry:
            entry, setting = (key, value) if "." in key else arguments(value)
            entries[entry] = config_text(setting)
        elif name in names.web_only or name in names.renamed.values():
            if (checked := _CHECKS.get(name, _unchecked)(key, value)) is not None:
                web[name] = checked
        elif key in names.unsupported:
            raise UnsupportedError(f"{quote(key)} cannot work with onnxruntime-web. Leave it out.")
        elif key not in names.ignored:
            known = [*names.renamed, *names.renamed.values(), *names.web_only, *names.ignored]
            raise unknown_option(names.subject, key, [*known, _OVERRIDE, "extra"])
    return web | {"extra": entries} if entries else web


def _flattened(entries: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for key, value in entries.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, config_text(value)


def _provider(provider: Any) -> Any:
    """None for one that only onnxruntime has, which is skipped as onnxruntime would skip it."""
    if isinstance(provider, tuple):
        name = _provider(provider[0])
        return name and {"name": name, **provider[1]}
    if isinstance(provider, str) and provider.endswith("ExecutionProvider"):
        if provider not in PROVIDERS:
            message = f"Provider {quote(provider)} is not available in Pyodide, so it is skipped."
            warnings.warn(message, stacklevel=1)
        return PROVIDERS.get(provider)
    return provider


def _unchecked(_key: str, value: Any) -> Any:
    return value


def _count(key: str, value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{quote(key)} takes an integer, not {quote(str(value))}.") from None


def _severity(key: str, value: Any) -> int | None:
    """onnxruntime's -1 asks for the default."""
    if not -1 <= (level := _count(key, value)) <= 4:
        raise ValueError(f"{quote(key)} takes 0 (verbose) to 4 (fatal), not {level}.")
    return None if level < 0 else level


def _sizes(key: str, sizes: Mapping[str, Any]) -> dict[str, int]:
    return {name: _count(key, size) for name, size in sizes.items()}


def _one_of(native_name: str) -> Callable[[str, Any], str]:
    return lambda key, value: CHOICES[native_name][choice(native_name, value)]


_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "graphOptimizationLevel": _one_of("graph_optimization_level"),
    "executionMode": _one_of("execution_mode"),
    "logSeverityLevel": _severity,
    "freeDimensionOverrides": _sizes,
    **dict.fromkeys(("logVerbosityLevel", "intraOpNumThreads", "interOpNumThreads"), _count),
}
