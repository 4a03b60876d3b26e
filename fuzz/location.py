"""A location that is accepted stays inside its directory on POSIX, on Windows and in a URL."""

import ntpath
import posixpath
from urllib.parse import quote, urljoin

from onnxfs import ContainmentError
from onnxfs._io.location import contain


def seeds() -> list[bytes]:
    words = rb"w ./w a/../w a\w a..b ../w a/../../w /w C:w C:\w \\h\w a://h/w ./C:/w %2e%2e/w w/"
    return [*words.split(), b"", b"w\0", b"\xff", "é ✓".encode()]


def check(data: bytes) -> None:
    location = data.decode("utf-8", "surrogateescape")
    try:
        path = contain(location)
    except ContainmentError:
        # Plain names, one below the other, are the one thing that everybody accepts.
        assert not all(part.isalnum() for part in data.split(b"/"))
        return
    assert "\0" not in path
    assert contain(path) == path
    assert posixpath.normpath(posixpath.join("/m/n", path)) == f"/m/n/{path}"
    assert posixpath.normpath("/m/n/" + location.replace("\\", "/")) == f"/m/n/{path}"
    assert ntpath.normpath(ntpath.join("Z:\\m\\n", path)).startswith("Z:\\m\\n\\")
    escaped = quote(path, errors="surrogateescape")
    assert urljoin("http://localhost/m/n/", escaped) == f"http://localhost/m/n/{escaped}"
