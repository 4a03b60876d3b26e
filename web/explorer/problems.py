"""Errors as the page shows them. The library's remedies are for programs; these are for people."""

import onnxfs


class InputError(ValueError):
    """Something typed or chosen on the page cannot be used. The message says what would do."""


# The first kind that matches wins.
_KINDS: list[tuple[type[Exception], str, str]] = [
    (InputError, "Check the input", ""),
    (IndexError, "Check the index", "Keep each position within the tensor's shape."),
    (
        ImportError,
        "This type cannot be shown here",
        "This page lacks that package. Read these values with onnxfs on your own computer.",
    ),
    (
        onnxfs.MissingDataError,
        "A file is missing",
        "On this page, choose or drop the model together with its data files, or their folder.",
    ),
    (
        onnxfs.TransportError,
        "The host did not deliver",
        "If the host will not serve this page, download the model and drop it here.",
    ),
    (onnxfs.SourceChangedError, "The file has changed", ""),
    (onnxfs.ContainmentError, "The model points outside its folder", ""),
    (onnxfs.FormatError, "Not valid ONNX", ""),
    (onnxfs.LimitError, "Past a limit", ""),
    (onnxfs.UnsupportedError, "Not possible here", ""),
    (MemoryError, "Out of memory", "A tab holds at most 4 GB. Use onnxfs on your own computer."),
    (Exception, "That did not work", ""),
]


def explain(error: Exception) -> dict[str, str]:
    title, remedy = next(texts for kind, *texts in _KINDS if isinstance(error, kind))
    return {"kind": type(error).__name__, "title": title, "message": str(error), "remedy": remedy}
