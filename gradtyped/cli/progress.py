"""A progress bar, on a terminal only, and only once the work has taken a while."""

from __future__ import annotations

import sys
import time
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    import rich.progress

PATIENCE_SECONDS = 1.5


class Progress:
    def __init__(self, total: int, doing: str = "Checking") -> None:
        self._doing = doing
        self._total = total
        self._done = 0
        self._due = time.monotonic() + PATIENCE_SECONDS
        self._bar: rich.progress.Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.hide()

    def advance(self) -> None:
        self.reach(self._done + 1)

    def reach(self, done: int) -> None:
        self._done = done
        if self._done == self._total or time.monotonic() < self._due or not sys.stderr.isatty():
            return
        if self._bar is None:
            self._bar = _new_bar(self._total, self._doing)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], completed=self._done, refresh=True)

    def hide(self) -> None:
        """Until the next file is done, so that other text can be printed."""
        if self._bar is not None:
            self._bar.stop()
            self._bar = None


def _new_bar(total: int, doing: str) -> rich.progress.Progress:
    from rich.console import Console  # Here, since rich is slow to import.
    from rich.progress import BarColumn, MofNCompleteColumn, Progress

    # Without a thread of its own, since processes may yet be forked.
    bar = Progress(
        *(doing, BarColumn(), MofNCompleteColumn(), "files"),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.add_task("", total=total)
    return bar
