"""What the caller has said about how files are reached and read."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from onnxfs._io.cache.cache import Cache
    from onnxfs._io.cache.manifests import Manifest, Missing


class Options(NamedTuple):
    """How to reach files."""

    headers: Mapping[str, str] | None = None
    cache: bool | str | os.PathLike[str] = False
    file_system: bool = True
    single_pass: bool = False
    """Whether each file will be read once, front to back."""
    whole_file: bool = False
    """Whether the file is wanted whole, and need not be a model."""
    find_missing: Callable[[Cache, Manifest], Awaitable[Missing]] | None = None
    """Ranks the cached versions of a model. Without it, only whole files count."""
    every_tensor: bool = False
    """Whether the tensors of attributes and subgraphs are needed too, as a session needs them."""
