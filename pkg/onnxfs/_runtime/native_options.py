"""Session options that are ours to add in-memory files to.

onnxruntime has no way to take such files out again, and options that hold any refuse every
other model with external data. So they never go into the caller's own.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from onnxfs._base.messages import quote
from onnxfs._runtime.options import (
    CHOICES,
    arguments,
    choice,
    config_text,
    not_options,
    unknown_option,
)
from onnxfs._runtime.trivial_model import trivial_model

_BUILT_IN_DOMAINS = frozenset(
    (
        "",
        "ai.onnx",
        "ai.onnx.ml",
        "ai.onnx.preview.training",
        "ai.onnx.training",
        "com.microsoft",
        "com.microsoft.experimental",
        "com.microsoft.nchwc",
        "com.ms.internal.nhwc",
        "org.pytorch.aten",
    )
)
_BEYOND_THE_CPU = ("ep.context_enable", "session.disable_cpu_ep_fallback")


def checked(options: Any, native_class: type) -> Any:
    """The caller's options as a dict, or as onnxruntime's own object. None is an empty dict."""
    if not (options is None or isinstance(options, (Mapping, native_class))):
        raise not_options(options)
    return {} if options is None else options


def can_copy(options: Any, domains: Iterable[str]) -> bool:
    """Whether `copy_of` would say all that `options` does, to a model that imports `domains`.

    Only a session can copy a `SessionOptions`. That copy lacks providers and custom operators,
    and some options would have the session write files.
    """
    if isinstance(options, Mapping):
        return True
    return _BUILT_IN_DOMAINS.issuperset(domains) and not (
        options.has_providers()
        or options.optimized_model_filepath
        or options.enable_profiling
        or any(config_entry(options, key) == "1" for key in _BEYOND_THE_CPU)
    )


def copy_of(ort: Any, options: Any) -> Any:
    if isinstance(options, Mapping):
        return _from_mapping(ort, options)
    copier = ort.InferenceSession(trivial_model(), options, ["CPUExecutionProvider"])
    return copier.get_session_options()


def run_options(ort: Any, settings: Mapping[str, Any]) -> Any:
    options = ort.RunOptions()
    _apply(settings, options, options.add_run_config_entry, "A run")
    return options


def _from_mapping(ort: Any, settings: Mapping[str, Any]) -> Any:
    options = ort.SessionOptions()
    members = {
        key: type(getattr(options, key))(choice(key, settings[key]))
        for key in CHOICES.keys() & settings.keys()
    }
    _apply({**settings, **members}, options, options.add_session_config_entry, "A session")
    return options


def _apply(
    settings: Mapping[str, Any], options: Any, add_entry: Callable[[str, str], None], subject: str
) -> None:
    for key, value in settings.items():
        if "." in key:
            add_entry(key, config_text(value))
        elif not hasattr(options, key):
            raise unknown_option(subject, key, dir(options))
        else:
            _set(options, key, os.fspath(value) if isinstance(value, os.PathLike) else value)


def _set(options: Any, key: str, value: Any) -> None:
    try:
        if callable(method := getattr(options, key)):
            method(*arguments(value))
        else:
            setattr(options, key, value)
    except TypeError as error:  # The runtime's own message does not say which option.
        raise TypeError(f"{quote(key)} cannot take {quote(str(value))}.") from error


def config_entry(options: Any, key: str) -> str | None:
    try:
        return str(options.get_session_config_entry(key))
    except RuntimeError:
        return None
