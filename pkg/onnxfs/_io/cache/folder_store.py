"""The cache as a folder of folders."""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from onnxfs._io.cache.store import LAYOUT, Stored


class FolderStore:
    """Private to the user, since a model may have taken a token to fetch."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        # The name is ours alone, so clearing a folder that has other uses is safe.
        self._root = Path(folder).expanduser().absolute() / f"onnxfs-{LAYOUT}"

    async def open_group(self, group: str) -> list[str]:
        names = os.listdir(self._root / group)
        with suppress(OSError):
            os.utime(self._root / group)
        return names

    async def names(self, group: str) -> list[str]:
        return os.listdir(self._root / group)

    async def get(self, group: str, name: str) -> bytes | memoryview:
        return (self._root / group / name).read_bytes()

    async def put(self, group: str, name: str, data: bytes | memoryview) -> None:
        self._root.mkdir(0o700, parents=True, exist_ok=True)
        (self._root / group).mkdir(exist_ok=True)
        file = NamedTemporaryFile(dir=self._root / group, delete=False)  # noqa: SIM115
        try:
            with file:
                file.write(data)
            os.replace(file.name, self._root / group / name)
        except BaseException:
            Path(file.name).unlink(missing_ok=True)
            raise

    async def discard(self, group: str, name: str) -> None:
        (self._root / group / name).unlink()

    async def groups(self) -> list[Stored]:
        found = []
        for folder in self._root.glob("*"):
            with suppress(OSError):  # Another process may be evicting it.
                found.append(Stored(folder.stat().st_mtime, folder.name, os.listdir(folder)))
        return found

    async def remove(self, group: str) -> None:
        shutil.rmtree(self._root / group, ignore_errors=True)
