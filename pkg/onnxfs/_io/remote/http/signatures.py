"""Which parameters of a query only grant access, and do not say which file is meant."""

from __future__ import annotations

from typing import NamedTuple


class _Scheme(NamedTuple):
    """One way to sign a link. Names are case-sensitive, and separated by spaces."""

    required: str
    """All of these must be there: alone, a name such as `Policy` or `sig` could mean anything."""
    optional: str = ""


def _version_4(prefix: str) -> list[_Scheme]:
    """S3's and Google's scheme. Its names are used for nothing else, and some tools lower them."""
    names = "Algorithm Content-Sha256 Credential Date Expires Security-Token SignedHeaders"
    required, optional = f"{prefix}Signature", " ".join(prefix + name for name in names.split())
    return [_Scheme(required, optional), _Scheme(required.lower(), optional.lower())]


_SCHEMES = (
    *_version_4("X-Amz-"),
    *_version_4("X-Goog-"),
    # Version 2 of each
    _Scheme("Signature Expires AWSAccessKeyId", "x-amz-security-token"),
    _Scheme("Signature Expires GoogleAccessId"),
    # CloudFront, with a canned or a custom policy, and Google Cloud CDN
    _Scheme("Signature Key-Pair-Id", "Expires Policy Hash-Algorithm"),
    _Scheme("Signature Expires KeyName", "URLPrefix"),
    # Hugging Face's CDN, which also says whom it signed for
    _Scheme("Signature Key-Pair-Id X-Xet-Cas-Uid", "user_id xip"),
    # Azure's shared access signatures, and GitHub's release assets, which add a token to one
    _Scheme(
        "sig sv",
        "sp st se sr ss srt si sip spr sdd ses skoid sktid skt ske sks skv saoid suoid scid",
    ),
    _Scheme("sig sv skoid jwt"),
)


def without_signature(query: str) -> str:
    """What is left of a signed query, in order of name. Any other query is returned as it is."""
    parameters = query.split("&")
    names = set(map(_name, parameters))
    signing: set[str] = set()
    for scheme in _SCHEMES:
        if names.issuperset(required := scheme.required.split()):
            signing.update(required, scheme.optional.split())
    if not signing:
        return query
    # Hugging Face shuffles the other parameters each time it signs.
    return "&".join(sorted((part for part in parameters if _name(part) not in signing), key=_name))


def _name(parameter: str) -> str:
    return parameter.partition("=")[0]
