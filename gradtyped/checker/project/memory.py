"""How much memory a check takes, in all its processes together."""

import gc
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

# The workers aim below this, and below half of what the machine or its container has.
MAX_BYTES = 1800 * 10**6
# What a process needs besides what it keeps of earlier files, and the least that is worth keeping.
WORKING_BYTES, MIN_KEPT_BYTES = 100 * 10**6, 120 * 10**6
# Keeping more saves no time.
MAX_KEPT_BYTES = 500 * 10**6
# The mean for a block of Python's allocator, counting the larger objects that come with it.
BYTES_PER_BLOCK = 100
# So many new objects may wait in all processes together.
MAX_WAITING, MIN_WAITING = 2_000_000, 200_000
_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def most_processes() -> int:
    return _allowed_bytes() // (WORKING_BYTES + MIN_KEPT_BYTES)


def has_outgrown(blocks_before: int, share: int) -> bool:
    """Whether one of `share` processes has gained too much since it held so many blocks."""
    kept = min(_allowed_bytes() // share - WORKING_BYTES, MAX_KEPT_BYTES)
    return (sys.getallocatedblocks() - blocks_before) * BYTES_PER_BLOCK > max(kept, MIN_KEPT_BYTES)


def collect_rarely(share: int = 1) -> None:
    """For one of `share` processes. Syntax trees stay alive, so scanning them is wasted.

    The check of a small project, or of an edit, ends before the first collection.
    """
    waiting = max(MAX_WAITING // share, MIN_WAITING)
    gc.set_threshold(waiting, 40 * MIN_WAITING // waiting, 30)


@cache
def _allowed_bytes() -> int:
    pages = os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 0  # Windows does not tell.
    limits = [pages * os.sysconf("SC_PAGE_SIZE")] if pages > 0 else []
    for file in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(file).read_text()))
    return min([MAX_BYTES, *(limit // 2 for limit in limits)])
