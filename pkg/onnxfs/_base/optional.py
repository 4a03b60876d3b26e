"""Packages that only some calls need."""

from importlib import import_module
from typing import Any

from onnxfs.errors import MissingPackageError


def require(module: str, purpose: str) -> Any:
    """Import `module`, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise MissingPackageError(
            f"{purpose} needs the {package} package.",
            remedy=f"Run `pip install {package}`, "
            f'or in Pyodide `await micropip.install("{package}")`.',
            cause="missing-package",
            details={"package": package},
        ) from error
