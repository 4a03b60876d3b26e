"""Errors as the page shows them. The library's remedies are for programs; these are for people."""

from collections import defaultdict
from typing import Any

import onnxfs


class InputError(ValueError):
    """Something typed or chosen on the page cannot be used. The message says what would do."""


_DOWNLOAD = "download the model and drop it here."
_CAUSES = {
    "not-found": ("Nothing is at this address", "Check its spelling, and that it names a file."),
    "missing-data": ("A data file is missing", "Add it with Files…, or drop it here."),
    "short-data": ("A data file is too short", "Get it again, and add it with Files…."),
    "outside-directory": (
        "The model points outside its folder",
        "If you trust the model, choose it together with that file.",
    ),
    "login-needed": ("The host asks for a login", "Enter an access token, and check the address."),
    "login-refused": (
        "The host refused the token",
        "Check that it is whole, has not expired, and may read this model.",
    ),
    "forbidden": (
        "The host refused",
        "If the link is signed, get a fresh one. If it is gated, accept its terms and use a token.",
    ),
    "timeout": ("The host went silent", "Check your connection, and try again."),
    "unreachable": (
        "The host did not deliver",
        f"Check the address and your connection. If the host will not serve this page, {_DOWNLOAD}",
    ),
    "missing-package": ("Not possible on this page", "Use onnxfs on your own computer for this."),
}
# For an error with no cause, the first kind that matches.
_KINDS: list[tuple[type[Exception], str, str]] = [
    (InputError, "Check the input", ""),
    (IndexError, "Check the index", "Keep each position within the tensor's shape."),
    (KeyError, "Check the name", ""),
    (onnxfs.FeedError, "Check the input", ""),
    (onnxfs.MissingDataError, "A file is missing", ""),
    (onnxfs.TransportError, "The host did not deliver", f"If it goes on, {_DOWNLOAD}"),
    (onnxfs.SourceChangedError, "The file has changed", ""),
    (onnxfs.ContainmentError, "The model points outside its folder", ""),
    (onnxfs.FormatError, "Not valid ONNX", ""),
    (onnxfs.LimitError, "Past a limit", ""),
    (onnxfs.UnsupportedError, "Not possible here", ""),
    (MemoryError, "Out of memory", "A tab holds at most 4 GB. Use onnxfs on your own computer."),
    (Exception, "That did not work", ""),
]


def explain(error: Exception) -> dict[str, Any]:
    if isinstance(error, onnxfs.Error) and error.cause in _CAUSES:
        title, remedy = _CAUSES[error.cause]
        message = error.description
        if error.cause == "missing-data":
            message = f"The model keeps weights in {error.details['file']}, which was not found."
        return {
            "cause": error.cause,
            "title": title,
            "message": message,
            "remedy": remedy,
        }
    title, remedy = next(texts for kind, *texts in _KINDS if isinstance(error, kind))
    message = error.args[0] if isinstance(error, KeyError) else str(error)
    return {"title": title, "message": message, "remedy": remedy}


def grouped(errors: list[onnxfs.Error]) -> list[dict[str, Any]]:
    """The first error of each cause and file, and how many `others` there are like it."""
    groups = defaultdict[object, list[onnxfs.Error]](list)
    for error in errors:
        # Without a cause, errors are alike if they differ only in what they are about.
        reason = error.cause or error.description.split("': ", 1)[-1]
        groups[reason, error.details.get("file")].append(error)
    return [explain(first) | {"others": len(others)} for first, *others in groups.values()]
