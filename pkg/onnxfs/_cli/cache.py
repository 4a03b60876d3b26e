"""`onnxfs cache`: listing, filling and clearing the cache."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from time import localtime, strftime

import onnxfs
from onnxfs._cli.terminal import Bar, Report, UsageError, table
from onnxfs._display import wording


def cache(arguments: Namespace, bar: Bar) -> Report:
    """Every action ends with what the cache then holds."""
    folder, action, models = arguments.folder or True, arguments.action, arguments.models
    if action == "list" and models:
        raise UsageError("`cache list` takes no model.")
    if action == "prefetch" and not models:
        raise UsageError("`cache prefetch` needs a model's URL or hf:// name.")
    for number, model in enumerate(models, 1):
        if "://" not in model or model.lower().startswith("file:"):
            raise UsageError(
                f"Model {number} is not a URL or an hf:// name. Only those are cached."
            )
    if action == "prefetch":
        headers = dict(arguments.header)
        for model in models:
            onnxfs.prefetch(model, base=arguments.base, headers=headers, cache=folder, progress=bar)
    elif action == "clear":
        for model in models or [None]:
            onnxfs.clear_cache(folder, model)
    held = onnxfs.cached(folder)
    return Report([model._asdict() for model in held], _listing(held))


def _listing(held: list[onnxfs.CachedModel]) -> Iterator[str]:
    if not held:
        yield "The cache is empty."
        return
    rows = [
        (
            wording.byte_size(model.nbytes),
            "whole" if model.is_whole else "part" if model.source else "?",
            strftime("%Y-%m-%d %H:%M", localtime(model.last_used)),
            model.source or "(unknown)",
        )
        for model in held
    ]
    yield from table([("SIZE", "HELD", "LAST USED", "MODEL"), *rows], right=[0])
