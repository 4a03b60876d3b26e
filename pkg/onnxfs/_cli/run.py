"""The `run` command."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from time import perf_counter
from typing import Any

import numpy as np

from onnxfs._cli.export import check_format, export
from onnxfs._cli.feeds import feeds_for
from onnxfs._cli.models import opened, refuse_own_file
from onnxfs._cli.parts import Part
from onnxfs._cli.terminal import Bar, Report, UsageError, for_json, table
from onnxfs._display import wording

_SHOWN = 6


def run(arguments: Namespace, bar: Bar) -> Report:
    with ExitStack() as stack:
        model = part = stack.enter_context(opened(arguments, bar))
        if arguments.outputs:
            part = stack.enter_context(model.extract(outputs=arguments.outputs))
        names = [value.name for value in part.outputs]
        if arguments.output == "-":
            raise UsageError("`run` prints to standard output. Give -o a file name.")
        if arguments.output:
            refuse_own_file(model, arguments)
            check_format(arguments.output, len(names))

        feeds = feeds_for(model, part, arguments.feeds, dict(arguments.dim))

        started = perf_counter()
        session = stack.enter_context(part.session(lazy=arguments.lazy))
        loaded = perf_counter()
        outputs = dict(zip(names, session.run(names, feeds), strict=True))
        seconds = {"load": loaded - started, "run": perf_counter() - loaded}
        if arguments.output:
            export(part, [_as_part(*item) for item in outputs.items()], arguments.output)
    facts = [_describe(*item) for item in outputs.items()]
    return Report({"outputs": facts, "seconds": seconds}, _lines(facts, seconds))


def _as_part(name: str, array: Any) -> Part:
    if not isinstance(array, np.ndarray):
        raise UsageError(f"Output {name!r} is not a tensor. Leave it out with --outputs.")
    return Part(name, _dtype(array), array.shape, array.nbytes, [array])


def _dtype(array: np.ndarray) -> str:
    return "string" if array.dtype.hasobject else array.dtype.name


def _type_of(array: np.ndarray) -> str:
    return _dtype(array) + wording.shape_text(array.shape)


def _describe(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, np.ndarray):
        items = value if isinstance(value, list) else [value]
        shown = [_type_of(i) if isinstance(i, np.ndarray) else str(i) for i in items[:_SHOWN]]
        return {"name": name, "dtype": None, "shape": [len(items)], "first": shown}
    facts = {"name": name, "dtype": _dtype(value), "shape": value.shape}
    if value.size and value.dtype.kind not in "Oc":
        numbers = value if value.dtype.kind in "iu" else value.astype(np.float64)
        with np.errstate(all="ignore"):
            found = {"min": numbers.min(), "max": numbers.max(), "mean": numbers.mean()}
        facts |= {key: for_json(number.item()) for key, number in found.items()}
    return facts | {"first": list(map(for_json, value.flat[:_SHOWN].tolist()))}


def _lines(facts: list[dict[str, Any]], seconds: dict[str, float]) -> Iterator[str]:
    rows = [
        (
            output["name"],
            (output["dtype"] or "sequence") + wording.shape_text(output["shape"]),
            *(wording.number(output.get(key, "")) for key in ("min", "max", "mean")),
            " ".join(map(wording.number, output["first"])),
        )
        for output in facts
    ]
    yield from table([("OUTPUT", "TYPE", "MIN", "MAX", "MEAN", "FIRST"), *rows], right=[2, 3, 4])
    yield f"Loaded in {seconds['load'] * 1e3:,.1f} ms, ran in {seconds['run'] * 1e3:,.1f} ms."
