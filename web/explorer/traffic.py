"""Turns progress reports into the page's map of each file's bytes."""

import asyncio
import posixpath
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

import numpy as np

import onnxfs

CELLS = 640
SHADES = 3
_MOST_STRIPS = 5
_FRAME_SECONDS = 0.05


@dataclass
class Strip:
    """One row of the map: a file, or many small ones end to end."""

    name: str
    size: int
    edges: list[int] = field(default_factory=list)
    """Where the bytes that have arrived start and stop, in turn."""

    def add(self, start: int, stop: int) -> None:
        first, last = bisect_left(self.edges, start), bisect_right(self.edges, stop)
        self.edges[first:last] = [start] * (first % 2 == 0) + [stop] * (last % 2 == 0)

    def picture(self) -> dict[str, Any]:
        """Each cell's shade: 0 if none of it has arrived, `SHADES` if nearly all."""
        edges = np.array([0, *self.edges], dtype=np.float64)
        steps = np.diff(edges, prepend=0)
        steps[1::2] = 0
        arrived = np.cumsum(steps)
        size = float(max(self.size, 1))
        shares = np.diff(np.interp(np.linspace(0, size, CELLS + 1), edges, arrived)) * CELLS / size
        return {
            "name": self.name,
            "size": float(self.size),
            "arrived": float(arrived[-1]),
            "shades": np.ceil(shares.clip(0, 1) * SHADES).astype(int).tolist(),
        }


class Traffic:
    """What one model has read. Posts it at most once a frame."""

    def __init__(self, post: Callable[[dict[str, Any]], None], *, is_shown: bool) -> None:
        self.is_shown = is_shown
        """Whether the map is this model's. If not, only its progress is posted."""
        self._post = post
        self._strips: list[Strip] = []
        self._source = ""
        self._starts: dict[str, tuple[int, int]] = {}
        """Each data file's strip, and where in it the file starts."""
        self._shared_strip: int | None = None
        self._latest: onnxfs.Progress | None = None
        self._timer: asyncio.TimerHandle | None = None

    @property
    def is_remote(self) -> bool:
        return "://" in self._source

    def record(self, progress: onnxfs.Progress) -> None:
        self._latest = progress
        if progress.length:
            self._mark(progress)
        self._timer = self._timer or asyncio.get_event_loop().call_later(_FRAME_SECONDS, self.flush)

    def lay_out(self, model: onnxfs.Model) -> None:
        """Add the data files. Until one is read, its tensors tell how long it is."""
        sizes: Counter[str] = Counter()
        for tensor in model.tensors.values():
            if tensor.location is not None:
                path = _tidy(tensor.location)
                sizes[path] = max(sizes[path], (tensor.offset or 0) + tensor.nbytes)
        for number, (path, size) in enumerate(sizes.most_common(), start=1):
            if number < _MOST_STRIPS or len(sizes) == _MOST_STRIPS:
                self._strips.append(Strip(path, 0))
            elif number == _MOST_STRIPS:
                self._strips.append(Strip(f"{len(sizes) - number + 1:,} more files", 0))
                self._shared_strip = number
            self._starts[path] = len(self._strips) - 1, self._strips[-1].size
            self._strips[-1].size += size

    def place(self, tensor: onnxfs.Tensor) -> tuple[int, float] | None:
        """The strip that holds the tensor, and where in it the tensor starts."""
        if tensor.offset is None:
            return None
        strip, start = (0, 0) if tensor.location is None else self._starts[_tidy(tensor.location)]
        return strip, float(start + tensor.offset)

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if (progress := self._latest) is None:
            return
        total = progress.total if progress.phase == "reading" else None
        traffic = {
            "strips": [strip.picture() for strip in self._strips if self.is_shown],
            "requests": progress.stats.requests,
            "bytes": progress.stats.bytes,
            "isRemote": self.is_remote,
            "share": progress.done / total if total else None,
        }
        self._post({"traffic": traffic})

    def _mark(self, progress: onnxfs.Progress) -> None:
        if not self._strips:
            self._source = progress.file
            self._strips.append(Strip(file_name(progress.file), 0))
        if (found := self._find(progress.file)) is None:
            return
        number, start = found
        strip = self._strips[number]
        if number != self._shared_strip:
            strip.size = progress.file_size
        strip.add(start + progress.offset, start + progress.offset + progress.length)

    def _find(self, file: str) -> tuple[int, int] | None:
        """A data file's path or URL ends in its location. The longest such ending is meant."""
        if file == self._source:
            return 0, 0
        parts = _path(file).split("/")
        endings = ("/".join(parts[first:]) for first in range(len(parts)))
        return next((self._starts[end] for end in endings if end in self._starts), None)


def file_name(source: str) -> str:
    return posixpath.basename(_path(source))


def _path(source: str) -> str:
    return unquote(source) if "://" in source else source


def _tidy(location: str) -> str:
    return posixpath.normpath(location.replace("\\", "/"))
