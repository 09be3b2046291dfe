"""Room on Python's stack for an interpreter that recurses deeply."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

# The interpreter bounds its own depth; this is room for that, and for parsing long expressions.
RECURSION_LIMIT = 12_000


@contextmanager
def deep_recursion() -> Iterator[None]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, RECURSION_LIMIT))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


def in_one_chunk(action: Callable[[], T]) -> T:
    """CPython maps and unmaps a 16 kB chunk of stack whenever recursion crosses the end of one.

    That takes a tenth of a check. For a frame of just over 2 MB it maps 4, and the frames of the
    action fit in the rest.
    """
    return action()


in_one_chunk.__code__ = in_one_chunk.__code__.replace(co_stacksize=2**18)
