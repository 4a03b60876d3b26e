"""The error for a request that a host refused, with the host's own reason."""

from __future__ import annotations

import re
from base64 import b64decode
from collections.abc import Iterable
from contextlib import suppress
from html import unescape
from urllib.parse import unquote

from onnxfs._base.limits import KIB
from onnxfs._base.messages import quote
from onnxfs._io.remote.http.address import Address
from onnxfs._io.remote.http.transport import Reply
from onnxfs.errors import Error, MissingDataError, TransportError

_LONGEST_BODY = 4 * KIB
_REASONS = (
    r"<AuthenticationErrorDetail>([^<\n]+)",  # Azure
    r"<Details>([^<]+)",  # Google Cloud Storage
    r"<Message>([^<]+)",  # S3 and CloudFront
    r'"(?:message|detail|error_description)"\s*:\s*"((?:[^"\\]|\\.)+)',
    r'"error"\s*:\s*"((?:[^"\\]|\\.)+)',
)
_MARKUP = re.compile(r"<(script|style)\b.*?(</\1>|$)|<[^<>]*(>|$)", re.IGNORECASE | re.DOTALL)
_WORD = re.compile(r"[\w-]+")
_SHORTEST_FRAGMENT = 5
_LONGEST_FRAGMENT = 8


async def refusal(reply: Reply, address: Address, secrets: list[str]) -> Error:
    """The error for a status that asking again will not change. `secrets` are never shown."""
    status, label = reply.status, quote(str(address))
    text = reply.header("x-error-message") or _reason_in(await _start_of_body(reply))
    reason = f" The host says: {quote(_masked(text, secrets))}." if text else ""
    details = {"status": status, "is_on_hub": address.is_on_hub}
    if status in (404, 410):
        return MissingDataError(
            f"{label} was not found (HTTP {status}).{reason}",
            remedy="Check the URL.",
            cause="not-found",
            details=details,
            filename=str(address),
        )
    has_login = any(secret.lower().startswith(("bearer ", "basic ")) for secret in secrets)
    cause = {401: "login-refused" if has_login else "login-needed", 403: "forbidden"}.get(status)
    token = 'pass headers={"Authorization": "Bearer ..."}'
    if address.is_on_hub:
        token = f"set HF_TOKEN, run `hf auth login` or {token}, and check the repository's name"
    remedy = {
        None: "Check the URL.",
        "login-needed": f"It needs a login: {token}.",
        "login-refused": (
            "The token or login that was sent is refused. Check that it is whole, has not expired "
            f"and may read this file. To give another, {token}."
        ),
        "forbidden": (
            "Access is refused. If the link is signed, get a fresh one, and give the signature "
            f"for data files in base=. If the model is gated, accept its terms and {token}."
        ),
    }[cause]
    description = f"{label} gave HTTP {status}.{reason}"
    return TransportError(description, remedy=remedy, cause=cause, details=details)


def _reason_in(body: str) -> str:
    """The sentence in an error document, or else all its text."""
    found = next(filter(None, (re.search(pattern, body) for pattern in _REASONS)), None)
    return " ".join(unescape(found[1] if found else _MARKUP.sub(" ", body)).split())


def secrets_in(query: str, header_values: Iterable[str]) -> list[str]:
    """Each value that a request carried, and that its host could echo."""
    secrets = [part.split("=", 1)[-1] for part in query.split("&")]
    for value in header_values:
        secrets.append(value)
        if value.startswith("Basic "):
            with suppress(ValueError):
                secrets.append(b64decode(value.removeprefix("Basic ")).decode(errors="replace"))
    return secrets


def _masked(text: str, secrets: Iterable[str]) -> str:
    """Hide each word that has part of a secret, since a host may echo one cut or encoded."""
    words = {word for secret in secrets for word in _WORD.findall(_decoded(secret))}
    fragments = {
        word[start : start + _LONGEST_FRAGMENT]
        for word in words
        if len(word) >= _SHORTEST_FRAGMENT
        for start in range(max(len(word) - _LONGEST_FRAGMENT, 0) + 1)
    }

    def shown(match: re.Match[str]) -> str:
        word = match[0]
        return "***" if word in words or any(part in word for part in fragments) else word

    # A query may also be that of a link which a browser followed unseen.
    return _WORD.sub(shown, re.sub(r"\?\S+", "?***", _decoded(text)))


def _decoded(text: str) -> str:
    """Undo JSON's escapes, and percent-encoding, which a host may have applied once more."""
    text = re.sub(r"\\u([0-9a-fA-F]{4})", lambda match: chr(int(match[1], 16)), text)
    return unquote(unquote(text))


async def _start_of_body(reply: Reply) -> str:
    buffer = memoryview(bytearray(_LONGEST_BODY))
    await reply.fill([(0, buffer)])
    body = str(buffer[: reply.position], "utf-8", "replace")
    # The last word of a body that was cut could be the start of a secret.
    return body.rpartition(" ")[0] if reply.failure or reply.position == len(buffer) else body
