"""Short names for the versions of files, which can be compared in another process."""

from __future__ import annotations

from hashlib import sha1

from onnxfs._storage.remote import RemoteSource
from onnxfs._storage.source import Source
from onnxfs._vocabulary.limits import MIB
from onnxfs._vocabulary.memory import allocate
from onnxfs._vocabulary.steps import Plan

_BY_VERSION, _BY_CONTENT = "0", "1"
_DIGITS = 24
_STEP = 4 * MIB


def fingerprint(source: Source, like: str = "") -> Plan[str]:
    """From the source's version, or from its content if it has none or `like` was made so."""
    version = _version_of(source)
    if version is None or like.startswith(_BY_CONTENT):
        return _BY_CONTENT + (yield from sha1_of(source)).hex()[:_DIGITS]
    return _BY_VERSION + sha1(ascii(version).encode(), usedforsecurity=False).hexdigest()[:_DIGITS]


def _version_of(source: Source) -> object:
    if isinstance(source, RemoteSource):
        return source.origin.version or (source.label, source.size)
    return getattr(source, "identity", None)


def sha1_of(source: Source) -> Plan[bytes]:
    digest = sha1(usedforsecurity=False)
    buffer = allocate(min(_STEP, source.size))
    source.meter.expect(source.size)
    try:
        yield from source.expect(0, None)
        for offset in range(0, source.size, _STEP):
            part = buffer[: source.size - offset]
            yield from source.read([(offset, part)])
            digest.update(part)
    finally:
        source.settle()
    return digest.digest()
