"""`InferenceSession`."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np

from onnxfs._api import opening
from onnxfs._api.compat.environment import CPU, settings
from onnxfs._api.compat.exceptions import translated, unavailable
from onnxfs._api.compat.options import RunOptions, SessionOptions
from onnxfs._api.compat.values import IOBinding, OrtValue
from onnxfs._base import driver, dtypes
from onnxfs._runtime.engine import TENSOR_TYPES, NodeArg
from onnxfs._runtime.metadata import ModelMetadata
from onnxfs._runtime.options import DATA_FOLDER
from onnxfs.errors import Error

__all__ = ["InferenceSession"]

_RANDOM = {
    *("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"),
    *("Bernoulli", "Multinomial"),
}


class InferenceSession:
    """A `Session` that is made, and that fails, as onnxruntime's does."""

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Sequence[Any] | None = None,
        provider_options: Sequence[Mapping[Any, Any]] | None = None,
        **kwargs: Any,
    ) -> None:
        if not isinstance(path_or_bytes, (str, bytes, os.PathLike)):
            raise TypeError(f"A model is a path or bytes, not {type(path_or_bytes).__name__}.")
        self.set_providers(providers, provider_options)
        # The attributes are private in onnxruntime too, but packages read them.
        self._model_path = None if isinstance(path_or_bytes, bytes) else os.fspath(path_or_bytes)
        self._sess_options = options = sess_options or SessionOptions()
        defaults: dict[str, Any] = {
            "log_severity_level": settings.severity,
            "log_verbosity_level": settings.verbosity,
        }
        if disabled := kwargs.get("disabled_optimizers"):
            defaults["optimization.disable_specified_optimizers"] = ";".join(disabled)
        base, files = options._entries.get(DATA_FOLDER), options._files or None
        try:
            with opening.open(path_or_bytes, base=base, files=files) as model:
                if settings.is_seeded and (random := _RANDOM & model.operators.keys()):
                    raise unavailable(f"set_seed for a model with {min(random)}")
                session = model.session(ort=settings.runtime, options=defaults | options.as_dict())
        except Error as error:
            raise translated(error) from None
        self._sess = session
        self._inputs_meta, self._outputs_meta = session.get_inputs(), session.get_outputs()
        self._overridable_initializers = session.get_overridable_initializers()
        self._providers = session.get_providers()
        self._provider_options: dict[str, dict[str, str]] = {name: {} for name in self._providers}
        self.__types = {
            arg.name: TENSOR_TYPES.get(arg.type)
            for arg in (*self._inputs_meta, *self._overridable_initializers)
        }

    @property
    def _model_meta(self) -> ModelMetadata:
        return self._sess.get_modelmeta()

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        feeds = self.__feeds(input_feed)
        try:
            return self._sess.run(output_names, feeds, run_options)
        except Error as error:
            raise translated(error) from None

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Python has no other thread here, so `callback` is called before this returns."""
        try:
            outputs = self._sess.run(output_names, self.__feeds(input_feed), run_options)
        except Error as error:
            callback([], user_data, str(error))
        else:
            callback(outputs, user_data, "")

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        session, feeds = self._sess, self.__feeds(input_dict_ort_values)
        try:
            names = session._signature.outputs(output_names)
            tensors = {arg.name for arg in self._outputs_meta if arg.type in TENSOR_TYPES}
            kept = [name for name in names if name in tensors]
            shown = [name for name in names if name not in tensors]
            job = session._run(shown, feeds, run_options, {}, kept)
            results = dict(zip(shown + kept, driver.run(job, "Session.run_async"), strict=True))
        except Error as error:
            raise translated(error) from None
        return [OrtValue(results[name]) for name in names]

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        if not (names := list(iobinding._targets)):
            raise RuntimeError("No output is bound. Call bind_output first.")
        iobinding._deliver(self.run_with_ort_values(names, iobinding._inputs, run_options))

    def get_inputs(self) -> list[NodeArg]:
        return self._sess.get_inputs()

    def get_outputs(self) -> list[NodeArg]:
        return self._sess.get_outputs()

    def get_overridable_initializers(self) -> list[NodeArg]:
        return self._sess.get_overridable_initializers()

    def get_modelmeta(self) -> ModelMetadata:
        return self._sess.get_modelmeta()

    def get_providers(self) -> list[str]:
        return self._sess.get_providers()

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return self._provider_options

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def set_providers(
        self,
        providers: Sequence[Any] | None = None,
        provider_options: Sequence[Mapping[Any, Any]] | None = None,
    ) -> None:
        """Every provider but the CPU's is unavailable, and so falls back to it with a warning."""
        for provider in [providers] if isinstance(providers, str) else providers or ():
            if (name := provider if isinstance(provider, str) else provider[0]) != CPU:
                message = f"Specified provider {name!r} is not in available provider names: {CPU}."
                warnings.warn(message, stacklevel=3)

    def enable_fallback(self) -> None:
        """There is no other provider to fall back to."""

    def disable_fallback(self) -> None:
        """There is no other provider to fall back to."""

    def end_profiling(self) -> NoReturn:
        raise unavailable("InferenceSession.end_profiling")

    def __feeds(self, given: Mapping[str, Any]) -> dict[str, Any]:
        if missing := [arg.name for arg in self._inputs_meta if arg.name not in given]:
            raise ValueError(
                f"Required inputs ({missing}) are missing from input feed ({[*given]})."
            )
        return {name: _converted(value, self.__types.get(name)) for name, value in given.items()}


def _converted(value: Any, type_: dtypes.DataType | None) -> Any:
    """Makes the conversions that onnxruntime makes, and `Session` does not."""
    feed = value._content if isinstance(value, OrtValue) else value
    if type_ is dtypes.STRING:
        if isinstance(feed, np.ndarray) and feed.dtype == object:  # A table's gaps are NaN.
            texts = [item if isinstance(item, bytes) else str(item) for item in feed.flat]
            return np.array(texts, object).reshape(feed.shape)
    elif type_ and isinstance(feed, list):
        with suppress(TypeError, ValueError, OverflowError):  # `Session` says what is wrong.
            return np.asarray(feed, dtypes.to_numpy(type_))
    # numpy's default integer has 64 bits where the caller was written, and 32 here.
    elif type_ and type_.name == "int64" and getattr(feed, "dtype", None) == np.int_:
        return feed.astype(np.int64)
    return feed
