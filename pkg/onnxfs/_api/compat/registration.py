"""Makes the module importable as `onnxruntime`, and visible to micropip as installed."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from importlib.metadata import Distribution, DistributionFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from onnxfs._api.compat import environment, exceptions, options, session, values
from onnxfs._runtime.engine import NodeArg
from onnxfs._runtime.metadata import ModelMetadata

_NAME = "onnxruntime"
_INNER = ("onnxruntime_pybind11_state", "_pybind_state", "onnxruntime_inference_collection")
"""Where in `onnxruntime.capi` programs look for the exceptions and classes."""

_PUBLIC = {"NodeArg": NodeArg, "ModelMetadata": ModelMetadata} | {
    name: getattr(module, name)
    for module in (environment, options, session, values)
    for name in module.__all__
}
_MODULES: dict[str, dict[str, Any]] = {
    _NAME: _PUBLIC,
    f"{_NAME}.capi": {},
    **{f"{_NAME}.capi.{name}": _PUBLIC | exceptions.BY_NAME for name in _INNER},
}


def register(runtime: Any, version: str) -> None:
    """Calling it again changes the runtime for later sessions, and keeps the module."""
    environment.settings.runtime = runtime
    environment.settings.version = version
    if _Finder not in map(type, sys.meta_path):
        sys.meta_path.insert(0, _Finder())
        for name in _MODULES:
            sys.modules.pop(name, None)  # A stand-in, such as micropip's mock.
    vars(import_module(_NAME))["__version__"] = version


class _Distribution(Distribution):
    def read_text(self, filename: str) -> str | None:
        version = environment.settings.version
        metadata = f"Metadata-Version: 2.1\nName: {_NAME}\nVersion: {version}\n"
        files = {"METADATA": metadata, "INSTALLER": "onnxfs", "top_level.txt": _NAME}
        # micropip lists only the packages that say where they came from.
        return (files | {"PYODIDE_SOURCE": "onnxfs"}).get(filename)

    def locate_file(self, path: Any) -> Path:
        return Path(path)


class _Finder(DistributionFinder, Loader):
    def find_spec(self, fullname: str, *_: object, **__: object) -> ModuleSpec | None:
        if fullname not in _MODULES:
            return None
        spec = ModuleSpec(fullname, self, origin=__file__, is_package=True)
        spec.has_location = True  # Packages look for libraries beside `onnxruntime.__file__`.
        return spec

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__

        def missing(attribute: str) -> Any:
            raise AttributeError(f"{name}.{attribute} is not available in Pyodide.")

        version = environment.settings.version
        vars(module).update(_MODULES[name], __getattr__=missing, __version__=version)
        for other in _MODULES:
            if other.rpartition(".")[0] == name:
                import_module(other)

    def find_distributions(self, context: Any = None) -> Iterator[Distribution]:
        if (getattr(context, "name", None) or _NAME).lower() == _NAME:
            yield _Distribution()
