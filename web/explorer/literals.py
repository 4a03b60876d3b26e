"""Values as people type them, and as Python, JSON and numpy print them."""

import ast
import re
from typing import Any

_TOKEN = re.compile(r"""[\[\]()]|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s,;\[\]()]+""")
_TRUTHS = {"true": True, "false": False}


def parse(text: str) -> list[Any]:
    """The items of the text, where each pair of brackets is a list. Commas are optional."""
    lists: list[list[Any]] = [[]]
    for token in _TOKEN.findall(text):
        if token in "[(":
            lists.append([])
            lists[-2].append(lists[-1])
        elif token not in "])":
            lists[-1].append(_value(token))
        elif len(lists) > 1:
            lists.pop()
        else:
            raise ValueError("a bracket closes that was never opened.")
    if len(lists) > 1:
        raise ValueError("a bracket is never closed.")
    return lists[0]


def _value(token: str) -> Any:
    if token == "...":
        raise ValueError("the ... stands for values that were left out. Give them all.")
    try:
        if token[0] in "\"'":
            return ast.literal_eval(token)
        if token.lower() in _TRUTHS:
            return _TRUTHS[token.lower()]
        return int(token) if token.lstrip("+-").isdecimal() else float(token)
    except (ValueError, SyntaxError):
        raise ValueError(
            'write the values like 1, 2, 3 or [[1 2] [3 4]], and text like "a".'
        ) from None
