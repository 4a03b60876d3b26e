"""What a dict of options means in both runtimes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from onnxfs._base.messages import nearest, quote

DATA_FOLDER = "session.model_external_initializers_file_folder_path"

CHOICES = {
    "graph_optimization_level": {0: "disabled", 1: "basic", 2: "extended", 3: "layout", 99: "all"},
    "execution_mode": {0: "sequential", 1: "parallel"},
    "execution_order": {0: "default", 1: "priority_based", 2: "memory_efficient"},
}
"""For the options that onnxruntime has enums for, each member's number and word."""


def choice(option: str, value: Any) -> int:
    """The number of a choice that is given as a word, a number or a member of its enum."""
    plain = getattr(value, "value", value)
    for number, word in CHOICES[option].items():
        if plain in (number, word):
            return number
    words = ", ".join(map(repr, CHOICES[option].values()))
    raise ValueError(f"{option!r} takes one of {words}, not {quote(str(value))}.")


def config_text(value: Any) -> str:
    """The value of a configuration entry."""
    return str(int(value) if isinstance(value, bool) else value)


def arguments(value: Any) -> tuple[Any, ...]:
    """What an option that is a method is called with."""
    return value if isinstance(value, tuple) else (value,)


def not_options(given: object) -> TypeError:
    return TypeError(
        f"Options are given as a dict or in onnxruntime's class, not as {type(given).__name__}."
    )


def unknown_option(subject: str, key: str, known: Iterable[str]) -> TypeError:
    near = nearest(key, known)
    hint = f" Did you mean {quote(near)}?" if near else ""
    return TypeError(f"{subject} has no {quote(key)} option.{hint}")
