"""The `diff` command."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import onnxfs
from onnxfs import Tensor
from onnxfs._cli.comparison import Distance, distance
from onnxfs._cli.models import opened, opening, select_in_each
from onnxfs._cli.parts import Part, read_parts
from onnxfs._cli.terminal import Bar, Exit, Report, UsageError, for_json, table
from onnxfs._display import wording

_LOCAL_BLOCK = 2 << 20
"""Bytes. Blocks this small reuse their memory, and are still in the processor's cache."""


def diff(arguments: Namespace, bar: Bar) -> Report:
    _refuse_shared_headers(arguments)
    options = opening(arguments, bar) | {"base": arguments.other_base}
    with opened(arguments, bar) as model, onnxfs.open(arguments.other, **options) as other:
        old, new = select_in_each([model, other], arguments.names)
        keys = [key for key in old if key in new and old[key].shape == new[key].shape]
        most = None if "://" in model.source + other.source else _LOCAL_BLOCK
        sides = [[Part.of(key, tensors[key], (), most) for key in keys] for tensors in (old, new)]
        bar.begin(sum(part.nbytes for parts in sides for part in parts))
        streams = map(read_parts, (model, other), sides, (most, most))
        distances = {
            part.key: distance(before, after, arguments.atol, arguments.rtol)
            for (part, before), (_, after) in zip(*streams, strict=True)
        }
    compared = {key: (old.get(key), new.get(key), distances.get(key)) for key in old | new}
    changes = {key: facts for key, facts in compared.items() if _is_changed(*facts)}
    data = [{"name": key} | _as_data(*facts) for key, facts in changes.items()]
    rows = [(*_as_cells(*facts), key) for key, facts in changes.items()]
    return Report(data, _lines(rows, len(compared)), Exit.DIFFERENT if changes else Exit.OK)


def _refuse_shared_headers(arguments: Namespace) -> None:
    """A token for one model's host must not go to the other's."""
    places = (arguments.model, arguments.other, arguments.base, arguments.other_base)
    origins = {tuple(place.lower().split("/")[:3]) for place in places if place and "://" in place}
    hosts = {origin[:1] if origin[0] == "hf:" else origin for origin in origins}
    if arguments.header and len(hosts) > 1:
        raise UsageError(
            "--header would go to more than one host. Fetch one model with `convert` first."
        )


def _is_changed(old: Tensor | None, new: Tensor | None, apart: Distance | None) -> bool:
    return not (old and new and apart) or old.dtype != new.dtype or apart.differing > 0


def _as_data(old: Tensor | None, new: Tensor | None, apart: Distance | None) -> dict[str, Any]:
    sides = {"old": old, "new": new}
    return {side: t and {"dtype": t.dtype, "shape": t.shape} for side, t in sides.items()} | {
        "differing": apart and apart.differing,
        "largest": apart and for_json(apart.largest),
    }


def _as_cells(old: Tensor | None, new: Tensor | None, apart: Distance | None) -> list[str]:
    types = [t.dtype + wording.shape_text(t.shape) if t else "(absent)" for t in (old, new)]
    if not (old and apart):
        return [*types, "", ""]
    return [*types, f"{apart.differing:,} of {old.size:,}", wording.number(apart.largest)]


def _lines(rows: list[tuple[str, ...]], count: int) -> Iterator[str]:
    if rows:
        yield from table([("MODEL", "OTHER", "DIFFERING", "LARGEST", "NAME"), *rows], right=[2, 3])
    yield f"{wording.counted(count, 'tensor')} compared, {len(rows):,} different."
