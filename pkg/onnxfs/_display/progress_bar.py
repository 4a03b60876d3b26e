"""What `progress=True` draws."""

from __future__ import annotations

from typing import Any

from onnxfs._base.meter import Progress
from onnxfs._base.optional import require


class ProgressBar:
    """One tqdm bar for each call: a widget in a notebook, text in a terminal."""

    def __init__(self) -> None:
        tqdm = require("tqdm.auto", "progress=True").tqdm
        # tqdm's monitor is a thread, which Pyodide cannot start and which would outlive the call.
        self._new_bar = type("Bar", (tqdm,), {"monitor_interval": 0})
        self._bar: Any = None

    def __call__(self, progress: Progress) -> None:
        if self._bar is None:
            if progress.finished:
                return
            self._bar = self._new_bar(total=progress.total, unit="B", unit_scale=True, miniters=1)
        self._bar.total = progress.total
        self._bar.update(progress.done - self._bar.n)
        if progress.finished:
            self._bar.close()
            self._bar = None
