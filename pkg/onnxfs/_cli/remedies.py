"""Errors as the command words them: with its own options, not the library's arguments."""

from __future__ import annotations

from onnxfs.errors import Error

_REMEDIES = {
    "missing-data": "Put it beside the model under that name, or give its folder or URL as --base.",
    "outside-directory": "If you trust the model, put the file in its folder, and name it so.",
    "login-needed": "It needs a login: {token}.",
    "login-refused": (
        "The token or login that was sent is refused. Check that it is whole, has not expired and "
        "may read this file. To give another, {token}."
    ),
    "forbidden": (
        "Access is refused. If the link is signed, get a fresh one, and give the signature for "
        "data files in --base. If the model is gated, accept its terms and {token}."
    ),
    "offline": "Unset it, or add --cache if the cache holds the file.",
    "untyped-input": "Give it, as in --inputs NAME=float32.",
}


def worded(error: Exception) -> str:
    if isinstance(error, KeyError):  # Its `str` is in quotes.
        return str(error.args[0])
    if not isinstance(error, Error) or error.cause not in _REMEDIES:
        return str(error)
    token = 'add -H "Authorization: Bearer ..."'
    if error.details.get("is_on_hub"):
        token = f"set HF_TOKEN, run `hf auth login` or {token}, and check the repository's name"
    return f"{error.description} {_REMEDIES[error.cause].format(token=token)}"
