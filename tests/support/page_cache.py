"""Cached pages of a file are charged to whoever read them first, and cost a lab host nothing."""

import os
from pathlib import Path


def evict(file: Path) -> None:
    with file.open("rb") as stream:
        os.fsync(stream.fileno())
        os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
