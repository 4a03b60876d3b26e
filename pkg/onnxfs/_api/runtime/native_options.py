"""Session options that are ours to add in-memory files to.

onnxruntime has no way to take such files out again, and options that hold any refuse every
other model with external data. So they never go into the caller's own.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from onnxfs._api.runtime.engine import trivial_model
from onnxfs._vocabulary.errors import quote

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


def own_options(ort: Any, options: Any, domains: Iterable[str]) -> Any:
    """A `SessionOptions` that says what `options` does, or None if no copy would."""
    if options is None or isinstance(options, Mapping):
        return _from_mapping(ort, options or {})
    if not isinstance(options, ort.SessionOptions):
        raise TypeError("options= takes a dict or an onnxruntime.SessionOptions.")
    # Only a session can copy options. The copy lacks providers and custom operators, and some
    # options would have that session write files.
    if (
        options.has_providers()
        or not _BUILT_IN_DOMAINS.issuperset(domains)
        or options.optimized_model_filepath
        or options.enable_profiling
        or any(is_on(options, key) for key in _BEYOND_THE_CPU)
    ):
        return None
    copier = ort.InferenceSession(trivial_model(), options, ["CPUExecutionProvider"])
    return copier.get_session_options()


def _from_mapping(ort: Any, settings: Mapping[str, Any]) -> Any:
    options = ort.SessionOptions()
    for key, value in settings.items():
        if "." in key:
            options.add_session_config_entry(
                key, str(int(value) if value is bool(value) else value)
            )
        elif not hasattr(options, key):
            raise TypeError(f"onnxruntime.SessionOptions has no {quote(key)}.")
        elif callable(method := getattr(options, key)):
            method(*value if isinstance(value, tuple) else [value])
        else:
            setattr(options, key, value)
    return options


def is_on(options: Any, key: str) -> bool:
    try:
        return bool(options.get_session_config_entry(key) == "1")
    except RuntimeError:
        return False
