"""URLs as people write them, and the URLs of the files beside them."""

from __future__ import annotations

import re
from base64 import b64encode
from functools import cache
from typing import NamedTuple
from urllib.parse import quote as percent_encode
from urllib.parse import unquote, urlsplit

from onnxfs._io.remote.http import hub
from onnxfs.errors import ContainmentError, TransportError

_HOST = re.compile(r"([\w:%~-]{1,63}(\.|\Z))+", re.ASCII)
_DEFAULT_PORTS = {"http": 80, "https": 443}
_URL_SAFE = "/%:@!$&'()*+,;=~"


def is_http(url: str) -> bool:
    return url.lower().startswith(("http://", "https://", "hf://", "blob:"))


class Address(NamedTuple):
    """A URL in parts. The query and the login are secrets, which `str` and `repr` leave out."""

    origin: str
    path: str
    query: str = ""
    login: str = ""
    """An Authorization value, from `user:password@`."""

    @classmethod
    def parse(cls, url: str, *, is_directory: bool = False) -> Address:
        """What a caller typed: a URL, an `hf://` name, or a link to a file's page on the Hub."""
        if url[:5].lower() == "hf://":
            url = hub.url_of_name(url[5:], is_directory=is_directory)
        address = cls.exact(url)
        if download := hub.url_of_page(address.origin, address.path):
            resolved = cls.exact(download)
            return address._replace(origin=resolved.origin, path=resolved.path)
        return address

    @classmethod
    def exact(cls, url: str) -> Address:
        """A URL taken at its word."""
        if url.startswith("blob:"):
            return cls("blob:", url.removeprefix("blob:"))
        try:
            parts = urlsplit(url)
            host, port = parts.hostname or "", parts.port
            # Loading this codec takes Pyodide as long as fetching 10 MB does.
            host = host if host.isascii() else host.encode("idna").decode()
        except ValueError:
            host = ""
        if not _HOST.fullmatch(host) or parts.scheme not in _DEFAULT_PORTS:
            raise TransportError("The URL is not a valid http:// or https:// address.")
        origin = f"{parts.scheme}://" + (f"[{host}]" if ":" in host else host)
        if port not in (None, _DEFAULT_PORTS[parts.scheme]):
            origin += f":{port}"
        login = ""
        if parts.username is not None:
            pair = unquote(f"{parts.username}:{parts.password or ''}")
            login = "Basic " + b64encode(pair.encode()).decode()
        path, query = _encode(parts.path, _URL_SAFE), _encode(parts.query, _URL_SAFE + "?[]")
        return cls(origin, path or "/", query, login)

    def __repr__(self) -> str:
        return self.origin + self.path

    @property
    def url(self) -> str:
        return self.origin + self.path + (f"?{self.query}" if self.query else "")

    @property
    def unsigned_query(self) -> str:
        """The part of the query that may say which file is meant. It can still hold a secret."""
        from onnxfs._io.remote.http.signatures import without_signature

        return without_signature(self.query)

    @property
    def name(self) -> str:
        return unquote(self.path.rpartition("/")[2])

    @property
    def is_on_hub(self) -> bool:
        return self.origin == _origin_of_hub(hub.endpoint())

    def authorization(self) -> str:
        """The Authorization value that goes to this address without the caller passing one."""
        token = hub.token() if self.is_on_hub else ""
        return self.login or (token and f"Bearer {token}")

    def parent(self) -> Address:
        """The directory. A signature is for one file, so the query stays behind."""
        return self._replace(path=self.path.rpartition("/")[0], query="")

    def join(self, path: str) -> Address:
        """The file at a contained `path`, each character of which is part of a file name."""
        refuse_encoded_escape(path)
        return self._replace(path=f"{self.path.rstrip('/')}/{_encode(path, '/')}")


def refuse_encoded_escape(path: str) -> None:
    """A host that decodes twice must not find a way out of the directory either."""
    if ".." in re.split(r"[/\\;]", unquote(path)):
        raise ContainmentError("a host could read the location as leaving the directory.")


@cache
def _origin_of_hub(endpoint: str) -> str | None:
    try:
        return Address.exact(endpoint).origin
    except TransportError:  # A malformed HF_ENDPOINT is no reason to refuse other hosts.
        return None


def _encode(text: str, safe: str) -> str:
    return percent_encode(text, safe, errors="surrogateescape")
