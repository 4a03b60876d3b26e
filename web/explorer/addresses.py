"""Addresses as people type them."""

import re

from explorer.problems import InputError

_SECRETS = re.compile(r"[?#].*|(?<=://)[^/?#]*@", re.DOTALL)
_SCHEME = re.compile(r"([a-z][a-z0-9+.-]+)://", re.IGNORECASE)
_ON_DISK = re.compile(r"file:|[a-z]:[/\\]|~|\\\\|/(Users|home|tmp|mnt|Volumes)/", re.IGNORECASE)
_HOST_FIRST = re.compile(r"(localhost|[\w-]+(\.[\w-]+)+)(:\d+)?/")
_STORES = ("s3", "s3a", "gs", "gcs", "az", "abfs", "abfss", "r2", "oss")


def shareable(address: str) -> str:
    """The address without its query, fragment and login, any of which may grant access."""
    return _SECRETS.sub("", address.strip())


def check(address: str) -> None:
    """Refuse what no web page can fetch. Other names are paths on the page's own site."""
    address = address.strip("\"'<> ")
    scheme = match[1].lower() if (match := _SCHEME.match(address)) else None
    if _ON_DISK.match(address):
        raise InputError(
            "A web page cannot open a path on your computer. "
            "Choose the model with Files… or Folder…, or drop it here."
        )
    if scheme in _STORES:
        raise InputError(
            f"A web page cannot sign in to {scheme}:// storage. "
            "Use the file's public or presigned https:// link."
        )
    if scheme not in (None, "http", "https", "hf"):
        raise InputError(f"{scheme}:// is not known here. Begin with https://, http:// or hf://.")
    if _HOST_FIRST.match(address):
        raise InputError("The address begins with a host's name. Put https:// before it.")
