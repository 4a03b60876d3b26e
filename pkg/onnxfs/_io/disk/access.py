"""The errors for a file that the system will not open, although it may well be there."""

from __future__ import annotations

import errno

from onnxfs.errors import AccessError

ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG)
"""The codes that do mean a missing file."""


class _DeniedError(AccessError, PermissionError):
    errno = errno.EACCES


class _NoDescriptorError(AccessError):
    errno = errno.EMFILE


def refused(subject: str, error: OSError) -> AccessError:
    message = f"{subject} cannot be opened ({error.strerror})."
    if isinstance(error, PermissionError):
        return _DeniedError(f"{message} Check its permissions, and those of its folders.")
    if error.errno in (errno.EMFILE, errno.ENFILE):
        return _NoDescriptorError(
            f"{message} Close other files or raise `ulimit -n`, and open the model again."
        )
    return AccessError(message)
