"""Checking many files: those that the cache lacks, in several processes if that is worth it."""

import os
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from gradtyped.checker.project import memory
from gradtyped.checker.project.errors import Unreadable
from gradtyped.checker.project.project import Project
from gradtyped.checker.project.reports import Report, Reporter

# Each process reads the stubs and the shared modules again, so it needs this much source to gain.
BYTES_PER_JOB = 30_000


def check_files(
    project: Project, paths: list[Path], *, cache: bool = True, jobs: int | None = None
) -> Iterator[Report | Unreadable]:
    """A result for each path, in their order."""
    reporter = Reporter(project, cache=cache)
    cached = [reporter.cached(path) for path in paths]
    stale = [path for path, report in zip(paths, cached, strict=True) if report is None]
    if stale and reporter.records:
        reporter.records.remove_old()
    jobs = min(jobs or _jobs_for(project, stale), len(stale))
    job = partial(_check, reporter, jobs)
    if jobs > 1:
        from gradtyped.checker.project.workers import in_processes  # Slow to import.

        fresh = in_processes(job, stale, jobs)
    else:
        fresh = (job(path) for path in stale)
    with closing(fresh):
        yield from (report or next(fresh) for report in cached)


def _check(reporter: Reporter, jobs: int, path: Path) -> Report | Unreadable:
    reporter.project.bound_memory(jobs)
    return reporter.check(path)


def _jobs_for(project: Project, paths: list[Path]) -> int:
    size = 0
    for path in paths:
        with suppress(OSError):
            size += (project.folder / path).stat().st_size
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(size // BYTES_PER_JOB, cores or 1, memory.most_processes())
