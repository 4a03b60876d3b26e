"""Makes the module importable as `onnxruntime`, and visible to micropip as installed."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from importlib.machinery import ModuleSpec
from importlib.metadata import Distribution, DistributionFinder
from importlib.util import module_from_spec
from pathlib import Path
from typing import Any

from onnxfs._api.compat import environment, exceptions, options, session, values
from onnxfs._runtime.engine import NodeArg
from onnxfs._runtime.metadata import ModelMetadata

_NAME = "onnxruntime"
_INNER_MODULES = ("onnxruntime_pybind11_state", "_pybind_state", "onnxruntime_inference_collection")
"""Where in `onnxruntime.capi` programs look for the exceptions and classes."""


def register(runtime: Any, version: str) -> None:
    """Calling it again changes the runtime for later sessions, and keeps the module."""
    environment.settings.runtime = runtime
    environment.settings.version = version
    if _Finder not in map(type, sys.meta_path):
        sys.meta_path.append(_Finder())
    if getattr(sys.modules.get(_NAME), "InferenceSession", None) is not session.InferenceSession:
        names = {"NodeArg": NodeArg, "ModelMetadata": ModelMetadata}
        for module in (environment, options, session, values):
            names |= {name: getattr(module, name) for name in module.__all__}
        _add_module(_NAME, names)
        _add_module(f"{_NAME}.capi", {})
        for name in _INNER_MODULES:
            _add_module(f"{_NAME}.capi.{name}", names | exceptions.BY_NAME)
    vars(sys.modules[_NAME])["__version__"] = version


def _add_module(name: str, contents: Mapping[str, Any]) -> None:
    def missing(attribute: str) -> Any:
        raise AttributeError(f"{name}.{attribute} is not available in Pyodide.")

    module = sys.modules[name] = module_from_spec(ModuleSpec(name, None, is_package=True))
    vars(module).update(contents, __getattr__=missing)
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, module)


class _Distribution(Distribution):
    def read_text(self, filename: str) -> str | None:
        version = environment.settings.version
        metadata = f"Metadata-Version: 2.1\nName: {_NAME}\nVersion: {version}\n"
        files = {"METADATA": metadata, "INSTALLER": "onnxfs", "top_level.txt": _NAME}
        # micropip lists only the packages that say where they came from.
        return (files | {"PYODIDE_SOURCE": "onnxfs"}).get(filename)

    def locate_file(self, path: Any) -> Path:
        return Path(path)


class _Finder(DistributionFinder):
    def find_spec(self, *_: object, **__: object) -> None:
        """The modules are in `sys.modules` already."""

    def find_distributions(self, context: Any = None) -> Iterator[Distribution]:
        if (getattr(context, "name", None) or _NAME).lower() == _NAME:
            yield _Distribution()
