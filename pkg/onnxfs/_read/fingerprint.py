"""Short names for the versions of files, which can be compared in another process."""

from __future__ import annotations

from hashlib import sha1

from onnxfs._base.limits import MIB
from onnxfs._base.memory import allocate
from onnxfs._io.source import Source

_BY_VERSION, _BY_CONTENT = "0", "1"
_DIGITS = 24
_STEP = 4 * MIB


async def fingerprint(source: Source, like: str = "") -> str:
    """From the source's version, or from its content if it has none or `like` was made so."""
    version = source.version
    if version is None or like.startswith(_BY_CONTENT):
        return _BY_CONTENT + (await sha1_of(source)).hex()[:_DIGITS]
    return _BY_VERSION + sha1(ascii(version).encode(), usedforsecurity=False).hexdigest()[:_DIGITS]


async def sha1_of(source: Source) -> bytes:
    digest = sha1(usedforsecurity=False)
    buffer = allocate(min(_STEP, source.size))
    source.meter.expect(source.size)
    async with source.streaming(0):
        for offset in range(0, source.size, _STEP):
            part = buffer[: source.size - offset]
            await source.read([(offset, part)])
            digest.update(part)
    return digest.digest()
