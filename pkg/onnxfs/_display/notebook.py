"""HTML displays. They do no I/O, are of bounded size, and take their colours from the theme.

Styles are inline, so a display changes nothing else on its page.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from heapq import nlargest
from html import escape
from typing import TYPE_CHECKING

from onnxfs._base.messages import printable
from onnxfs._display import wording

if TYPE_CHECKING:
    from onnxfs import Model, Summary, Tensor

_MOST_ROWS = 100
_MOST_ROWS_UNFOLDED = 12
_LONGEST_TEXT = 200
_CELL = "text-align:left;padding:2px 14px 2px 4px"
_TEXT = "background:none;color:inherit;padding:0;font-size:inherit;overflow-wrap:anywhere"


def model_html(model: Model) -> str:
    parts = [_facts(wording.overview(model))]
    for title, rows in wording.sections(model).items():
        unfolded = title in ("Inputs", "Outputs") and len(rows) <= _MOST_ROWS_UNFOLDED
        table = _table(_row(row) for row in rows[:_MOST_ROWS])
        parts.append(_section(title, len(rows), table, "first", unfolded=unfolded))
    if model.tensors:
        parts.append(_tensors(model))
    return _card("Model", model.source, parts)


def tensor_html(tensor: Tensor) -> str:
    offset = "" if tensor.offset is None else f" at byte {tensor.offset:,}"
    facts = [
        ("Type", tensor.dtype + wording.shape_text(tensor.shape)),
        ("Size", f"{wording.counted(tensor.size, 'element')}, {wording.byte_size(tensor.nbytes)}"),
        ("Stored", wording.place(tensor) + offset),
    ]
    hint = _note("Read with .numpy() or an index. See statistics with .summary().")
    return _card("Tensor", tensor.name, [_facts(facts), hint])


def summary_html(summary: Summary) -> str:
    from onnxfs._display import charts

    values = {
        "Minimum": summary.minimum,
        "Maximum": summary.maximum,
        "Mean": summary.mean,
        "Std": summary.std,
    }
    counts = {"Zeros": summary.zeros, "NaNs": summary.nans, "Infinities": summary.infinities}
    facts = [(label, wording.number(n)) for label, n in values.items() if n is not None]
    parts = [_facts([*facts, *((label, f"{n:,}") for label, n in counts.items())])]
    if summary.histogram:
        parts += charts.histogram(summary.histogram, summary.edges), charts.heat(summary.heat_map)
    layout = "display:flex;flex-wrap:wrap;gap:8px 24px;align-items:center"
    body = f'<div style="{layout}">{"".join(parts)}</div>'
    return _card("Summary", wording.counted(summary.size, "element"), [body])


def _tensors(model: Model) -> str:
    shown = list(wording.named_tensors(model).items())
    count = len(shown)
    if count > _MOST_ROWS:
        shown = nlargest(_MOST_ROWS, shown, key=lambda item: item[1].nbytes)
    titles = "".join(map(_heading, ("Name", "Type", "Shape", "Size", "Stored")))
    rows = (_row((key, *wording.tensor_cells(tensor))) for key, tensor in shown)
    table = _table([f"<tr>{titles}</tr>", *rows])
    return _section("Tensors", count, table, "largest", unfolded=count <= _MOST_ROWS_UNFOLDED)


def _card(kind: str, name: str, parts: Iterable[str]) -> str:
    style = "border:1px solid #8886;border-radius:6px;padding:8px 12px;font-size:13px"
    title = f'<div style="margin-bottom:6px"><b>onnxfs.{kind}</b> {_text(name)}</div>'
    return f'<div class="onnxfs" style="{style}">{title}{"".join(parts)}</div>'


def _section(title: str, count: int, table: str, chosen: str, *, unfolded: bool) -> str:
    note = _note(f"The {chosen} {_MOST_ROWS} of {count:,}.") if count > _MOST_ROWS else ""
    return (
        f'<details{" open" if unfolded else ""} style="margin-top:6px">'
        f'<summary style="cursor:pointer;display:list-item"><b>{title}</b> ({count:,})</summary>'
        f'{note}<div style="max-height:24em;overflow:auto">{table}</div></details>'
    )


def _facts(facts: Iterable[tuple[str, str]]) -> str:
    return _table(f"<tr>{_heading(label)}{_cell(fact)}</tr>" for label, fact in facts)


def _table(rows: Iterable[str]) -> str:
    return f'<table style="margin:0;color:inherit;border-collapse:collapse">{"".join(rows)}</table>'


def _row(cells: Sequence[str]) -> str:
    return f"<tr>{''.join(map(_cell, cells))}</tr>"


def _heading(label: str) -> str:
    return f'<th style="{_CELL};font-weight:normal;opacity:.75">{label}</th>'


def _cell(text: str) -> str:
    return f'<td style="{_CELL}">{_text(text)}</td>'


def _note(text: str) -> str:
    return f'<div style="opacity:.75;margin:4px">{text}</div>'


def _text(text: str) -> str:
    """The only way in for a model's text. MathJax leaves `code` alone, so `$` stays a dollar."""
    safe = escape(printable(wording.shorten(text, _LONGEST_TEXT)))
    return f'<code style="{_TEXT}">{safe}</code>'
