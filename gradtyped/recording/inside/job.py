"""What the command line tells the Pythons that it starts."""

from __future__ import annotations

from typing import Any, NamedTuple


class Job(NamedTuple):
    """`watcher` names a class, as MODULE:NAME below gradtyped, that is made from the job.

    The functions of `files` find it as `builtin`, and it writes into `folder`. A function asks
    `gates[key]()` first, then `enter(key, *arguments)`, and if that gave something, hands it to
    `leave` with its result. If the watcher has `bound(key, *values)`, it is told of variables too.
    """

    folder: str
    files: list[str]
    watcher: str
    builtin: str
    settings: dict[str, Any]
