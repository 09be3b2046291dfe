"""Doing a job for each of many files in several processes, with the results in order."""

import multiprocessing.connection
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from gradtyped.checker.project.errors import UsageError
from gradtyped.checker.project.memory import collect_rarely
from gradtyped.checker.uses.stack import RECURSION_LIMIT, in_one_chunk

T = TypeVar("T")

# Neighbouring files import the same modules, so one process takes a few of them in a row.
MAX_BATCH = 4

_job: Callable[[Path], Any]


def in_processes(
    job: Callable[[Path], T], paths: list[Path], count: int
) -> Generator[T, None, None]:
    import_module("gradtyped.checker.project.checkers")  # Once, for all that are forked.
    stop, stopping = multiprocessing.Pipe(duplex=False)
    batch = max(1, min(MAX_BATCH, len(paths) // (16 * count)))
    pool = ProcessPoolExecutor(count, initializer=_start, initargs=(job, stop, count))
    with stop, stopping, pool:
        try:
            # `pool.map` cancels what is left, and Python 3.11 then fails to wind the pool up.
            starts = range(0, len(paths), batch)
            for results in [pool.submit(_work, paths[at : at + batch]) for at in starts]:
                yield from results.result()
        except BrokenProcessPool:
            raise UsageError(
                "a checking process was killed, perhaps for lack of memory; try --jobs 1"
            ) from None
        except BaseException:
            stopping.send(None)  # After Ctrl-C, or a closed pipe, nobody wants the rest.
            raise


def _start(job: Callable[[Path], Any], stop: Any, count: int) -> None:
    global _job
    _job = job
    collect_rarely(count)
    sys.setrecursionlimit(max(sys.getrecursionlimit(), RECURSION_LIMIT))
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_when_unwanted, args=(stop,), daemon=True).start()


def _end_when_unwanted(stop: Any) -> None:
    """A pool's processes would outlive a parent that is killed."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    multiprocessing.connection.wait([stop, parent.sentinel])
    os._exit(1)


def _work(paths: list[Path]) -> list[Any]:
    return in_one_chunk(lambda: list(map(_job, paths)))
