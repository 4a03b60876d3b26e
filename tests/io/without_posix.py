"""A pytest plugin that takes away the calls and flags that Windows lacks."""

import mmap
import os

for name in ("pread", "preadv", "O_DIRECTORY", "O_NOCTTY", "O_NOFOLLOW", "O_NONBLOCK", "O_PATH"):
    vars(os).pop(name, None)
for name in ("MADV_DONTNEED", "MAP_SHARED", "PROT_READ"):
    vars(mmap).pop(name, None)
os.supports_dir_fd = set()
