"""Hugging Face's names, pages and token, read as its own client reads them."""

from __future__ import annotations

import os
import re
from urllib.parse import quote as percent_encode
from urllib.parse import unquote

from onnxfs._base import platform
from onnxfs.errors import TransportError

_DEFAULT_ENDPOINT = "https://huggingface.co"
PUBLIC_ORIGINS = (_DEFAULT_ENDPOINT, "https://www.huggingface.co", "https://hf.co")

# In the Hub's URLs a model has no prefix. `?+` never gives a prefix back to be taken for an owner.
_PREFIX = r"(?:models/|(?P<prefix>datasets/|spaces/|kernels/|buckets/))?+"
_NAME = re.compile(
    rf"(?!(?:model|dataset|space|kernel|bucket)/){_PREFIX}(?P<repository>[^/@]+/[^/@]+)"
    r"(?:@(?P<revision>refs/pr/\d+|refs/convert/[\w.-]+|[^/]+))?(?P<path>(?:/[^/]+)*)/*"
)
_PAGE = re.compile(
    rf"/{_PREFIX}(?P<repository>[^/]+(?:/[^/]+)?)/(?:blame|blob|raw|resolve|tree)(?P<rest>/.*)"
)


def endpoint() -> str:
    return (os.environ.get("HF_ENDPOINT") or _DEFAULT_ENDPOINT).strip().rstrip("/")


def url_of_name(name: str, *, is_directory: bool) -> str:
    """Where to download what follows `hf://`."""
    match = _NAME.fullmatch(name.partition("?")[0])
    if not match or not (is_directory or match["path"]):
        raise TransportError(
            "An hf:// name has the form hf://owner/repo[@revision]/path, "
            "such as hf://Xenova/all-MiniLM-L6-v2/onnx/model.onnx. "
            "Before the owner may come datasets/, spaces/, kernels/ or buckets/."
        )
    path = percent_encode(match["path"] or "/", "/%", errors="surrogateescape")
    if match["prefix"] != "buckets/":
        revision = unquote(match["revision"] or "main")
        return _download_url(match, "/" + percent_encode(revision, "", errors="replace") + path)
    if match["revision"]:
        raise TransportError("A bucket has no revisions. Write hf://buckets/owner/name/path.")
    return _download_url(match, path)


def url_of_page(origin: str, path: str) -> str | None:
    """Where to download the file or folder that this page shows, if it is one of the Hub's."""
    if origin in (*PUBLIC_ORIGINS, endpoint()) and (match := _PAGE.fullmatch(path)):
        return _download_url(match, match["rest"])
    return None


def token() -> str:
    """The user's token, if any. Each call looks again, so a new login takes effect at once."""
    if _is_true(os.environ.get("HF_HUB_DISABLE_IMPLICIT_TOKEN")):
        return ""
    from_variable = os.environ.get("HF_TOKEN") or os.environ.get("HUGGING_FACE_HUB_TOKEN", "")
    return from_variable.strip() or _saved_token()


def offline_variable() -> str | None:
    """The name of the variable that forbids requests to the Hub, if one does."""
    name = "HF_HUB_OFFLINE" if os.environ.get("HF_HUB_OFFLINE") else "TRANSFORMERS_OFFLINE"
    return name if _is_true(os.environ.get(name)) else None


def _is_true(setting: str | None) -> bool:
    return (setting or "").upper() in ("1", "ON", "YES", "TRUE")


def _download_url(match: re.Match[str], rest: str) -> str:
    return f"{endpoint()}/{match['prefix'] or ''}{match['repository']}/resolve{rest}"


def _saved_token() -> str:
    """What `hf auth login` wrote."""
    if not platform.has_file_system():
        return ""
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.join("~", ".cache")
    home = os.environ.get("HF_HOME") or os.path.join(cache, "huggingface")
    path = os.environ.get("HF_TOKEN_PATH") or os.path.join(home, "token")
    try:
        with open(os.path.expandvars(os.path.expanduser(path)), "rb") as file:
            return file.read().decode(errors="replace").strip()
    except OSError:  # Public files need no token, and a refusal of the others says how to give one.
        return ""
