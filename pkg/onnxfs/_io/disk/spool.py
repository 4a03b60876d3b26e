"""A temporary file for a download."""

from __future__ import annotations

import os
from tempfile import TemporaryFile

from onnxfs._base.meter import Meter
from onnxfs._io.disk.source import FileSource
from onnxfs._io.source import Source


class FileSpool:
    """Has no name on disk, so nothing is left behind however the process ends."""

    def __init__(self, label: str, meter: Meter) -> None:
        self._label = label
        self._meter = meter
        self._file = TemporaryFile(prefix="onnxfs-")  # noqa: SIM115

    def append(self, data: memoryview) -> None:
        self._file.write(data)

    def source(self) -> Source:
        self._file.flush()
        return FileSource.adopt(self._label, os.dup(self._file.fileno()), self._meter)

    def close(self) -> None:
        self._file.close()
