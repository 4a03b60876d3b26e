"""Recognises what people really get in place of a model or its data."""

import re

HEAD_SIZE = 512
"""How much of a file's start tells what it is."""

_PLACEHOLDERS = {
    rb"(\xef\xbb\xbf)?version https://git-lfs": (
        "it is a Git LFS pointer, not the file itself. "
        "Run `git lfs pull`, or use the host's download link."
    ),
    rb"(?i)(\xef\xbb\xbf)?\s*<(!--|!doctype |html|head|body|script|meta |title|div)": (
        "it is an HTML page. Use the link to the file itself (the raw or download link), "
        "and check whether the host wants a login."
    ),
    rb'(?i)\s*(<\?xml |<error>|\{\s*"(error|errors|message|detail|status|code)"\s*:)': (
        "it is a message from a host, in XML or JSON. Look at what it says."
    ),
}
_OTHER_FORMATS = {
    rb"GGUF": "it is a GGUF file. Look for the model's ONNX export.",
    rb'.{4}\0{4}\{[\s"]': "it is a safetensors file. Look for the model's ONNX export.",
    rb".{4}ORTM": "it is in ONNX Runtime's .ort format. Open the .onnx file it was made from.",
    rb".{4}TFL3": "it is a TensorFlow Lite model. Convert it to ONNX first.",
    rb"PK\x03\x04": "it is a zip archive or a PyTorch checkpoint. Unpack it, or export to ONNX.",
    rb"\x1f\x8b": "it is compressed with gzip. Unpack it first.",
    rb".{257}ustar": "it is a tar archive. Unpack it first.",
    rb"BZh[1-9]|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!": "it is compressed. Unpack it first.",
    # A GraphDef starts with a node's name and operator, a SavedModel with its version and a graph.
    rb"\x0a.{1,5}\x0a.[ -~]+\x12.[A-Z]\w|\x08\x01\x12[\x80-\xff]{1,4}[\0-\x7f]\x0a": (
        "it is a TensorFlow graph or SavedModel. Convert it to ONNX first, with tf2onnx."
    ),
    rb"\x89HDF": "it is an HDF5 file. Convert it to ONNX first.",
    rb"\x80[\x02-\x05]": "it is a Python pickle, such as a PyTorch checkpoint. Export it to ONNX.",
    rb"\x93NUMPY": "it is a numpy array. Read it with numpy.load.",
    rb'\s*(\{\s*"|ir_version\s*:|<\s*ir_version)': (
        "it is text or JSON. If it is a model, save it in binary form with onnx.save."
    ),
    rb"[\s -~]{8,}\Z": "it is text, perhaps a host's error message. Look at what it says.",
}


def placeholder(head: bytes) -> str | None:
    """Why a file that starts like this stands in for the real one, if it does."""
    return _first_match(_PLACEHOLDERS, head)


def other_format(head: bytes) -> str | None:
    """What a file that failed to parse as a model is, if its start tells."""
    return placeholder(head) or _first_match(_OTHER_FORMATS, head)


def _first_match(causes: dict[bytes, str], head: bytes) -> str | None:
    matches = (cause for pattern, cause in causes.items() if re.match(pattern, head, re.DOTALL))
    return next(matches, None)
