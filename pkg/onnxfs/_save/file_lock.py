"""A lock that ends with its process, and leaves no file behind when it is released."""

from __future__ import annotations

import os
import sys
from contextlib import ExitStack, suppress

from onnxfs._base import platform

_holders: dict[tuple[int, str], ExitStack] = {}


def try_lock(path: str, held: ExitStack) -> bool:
    """Take the lock until `held` closes, unless someone has it.

    Without `flock`, it only keeps out the other threads and tasks of this process.
    """
    key = os.getpid(), os.path.realpath(path)
    if _holders.setdefault(key, held) is not held:
        return False
    with ExitStack() as attempt:
        attempt.callback(_holders.pop, key)
        if not (platform.IN_EMSCRIPTEN or _lock_between_processes(path, attempt)):
            return False
        held.push(attempt.pop_all())
    return True


def _lock_between_processes(path: str, held: ExitStack) -> bool:
    if sys.platform == "win32":  # Spelled out, as type checkers know no other test for it.
        return True
    import fcntl

    number = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
    held.callback(os.close, number)
    try:
        fcntl.flock(number, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # The last holder may have removed the file after we opened it.
        if not os.path.samestat(os.fstat(number), os.lstat(path)):
            return False
    except (BlockingIOError, FileNotFoundError):
        return False
    except OSError:
        pass  # This file system has no locks.
    held.callback(_remove, path)
    return True


def _remove(path: str) -> None:
    with suppress(OSError):
        os.remove(path)
