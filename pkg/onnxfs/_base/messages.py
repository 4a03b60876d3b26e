"""Puts text from models, hosts and users into messages safely."""

import re
from collections.abc import Iterable
from itertools import islice

from onnxfs.errors import Error, LimitError, SourceChangedError

_LONGEST_QUOTE = 200
_MOST_COMPARED = 2000
_SECRETS = re.compile(r"(?<=://)[^/]*@|(?<![^/\\])[^/\\:]+:[^/\\]*@|\?.*?(?=::\w+://|$)", re.DOTALL)
"""A login, also in a URL that has lost its scheme, and a query up to the next link of a chain."""


def quote(text: str) -> str:
    """Text from a model or a host, made safe for a message: escaped and of bounded length."""
    return repr(text[:_LONGEST_QUOTE]) + ("..." if len(text) > _LONGEST_QUOTE else "")


def printable(text: str) -> str:
    """`text` on one line, with control and invisible characters spelled as escapes."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def without_secrets(url: str) -> str:
    """A URL, or what may be one, without its login and query."""
    return _SECRETS.sub("", url)


def nearest(name: str, names: Iterable[str]) -> str | None:
    """What a mistyped name may have meant. Comparing is slow, so it is bounded."""
    from difflib import get_close_matches

    matches = get_close_matches(name[-_LONGEST_QUOTE:], list(islice(names, _MOST_COMPARED)), n=1)
    return matches[0] if matches else None


def no_such(kind: str, name: object, names: Iterable[str]) -> KeyError:
    """The error for a name that the model lacks, with the nearest of the `names` that it has."""
    near = nearest(str(name), names)
    hint = f" Did you mean {quote(near)}?" if near else ""
    return KeyError(f"The model has no {kind} {quote(str(name))}.{hint}")


def changed(label: str) -> SourceChangedError:
    """The error for a file that is no longer the one that was opened."""
    return SourceChangedError(f"{quote(label)} changed after it was opened. Open the model again.")


def invalid_model(label: str, error: Error) -> Error:
    """What is wrong with a model's structure, as a sentence about its file."""
    problem = "is past a limit" if isinstance(error, LimitError) else "is not a valid ONNX model"
    return error.about(f"{quote(label)} {problem}")
