"""What the caller has said about how files are reached and read."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import NamedTuple


class Options(NamedTuple):
    """How to reach files."""

    headers: Mapping[str, str] | None = None
    cache: bool | str | os.PathLike[str] = False
    file_system: bool = True
    single_pass: bool = False
    """Whether each file will be read once, front to back."""
    whole_file: bool = False
    """Whether the file is wanted whole, and need not be a model."""
    every_tensor: bool = False
    """Whether the tensors of attributes and subgraphs are needed too, as a session needs them."""
