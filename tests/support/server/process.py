"""Run the server in a process of its own, so that it never shares a GIL with the client."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def running_server() -> Iterator[str]:
    """Yield the control URL."""
    with subprocess.Popen(
        [sys.executable, "-m", "tests.support.server"],
        cwd=Path(__file__).parents[3],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            # Closing the pipe is not enough while a forked child holds a copy of it.
            process.terminate()
