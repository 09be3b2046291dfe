"""What a check says of each file, from the user's cache for as long as nothing it read changes."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from gradtyped.checker.project.errors import Unreadable
from gradtyped.checker.project.ignoring import repository_of
from gradtyped.checker.project.inputs import Digests, Inputs
from gradtyped.checker.project.project import Project
from gradtyped.checker.project.records import Records, fingerprint
from gradtyped.checker.report.diagnostics import Diagnostic


class Depth(NamedTuple):
    """Of the statements that compute a tensor, and of the `forward` methods."""

    known: int = 0
    statements: int = 0
    followed: int = 0
    forwards: int = 0


class Report(NamedTuple):
    """`places` has the cell and the line of each diagnostic.

    A project that observes gives its `coverage` in place of diagnostics.
    """

    path: Path
    diagnostics: list[Diagnostic]
    places: dict[int, tuple[int | None, int]]
    depth: Depth
    unreadable_imports: list[Unreadable]
    coverage: Any = None
    # The file whose check has found them, if that is another.
    through: Path | None = None

    def cell_and_line(self, line: int) -> tuple[int | None, int]:
        return self.places[line]


class Reporter:
    def __init__(self, project: Project, *, cache: bool) -> None:
        self.project = project
        self._digests = Digests(project)
        folder = _cache_folder(project) if cache else None
        self._fingerprint = fingerprint(project) if folder else ""
        self.records = Records(folder, self._fingerprint) if folder else None

    def __reduce__(self) -> tuple[object, ...]:
        """For a process that is not forked."""
        return partial(Reporter, cache=self.records is not None), (self.project,)

    def cached(self, path: Path) -> Report | None:
        record = self.records.read(self._key(path)) if self.records else None
        if record is None:
            return None
        inputs, digest, said, places, depth, coverage = record
        if digest != self._digests.of(path, Inputs(*inputs)):
            return None
        diagnostics = [_relinked(Diagnostic.from_json(d), self._digests.roots.path) for d in said]
        places = {line: (cell, inside) for line, (cell, inside) in places}
        return Report(path, diagnostics, places, Depth(*depth), [], coverage)

    def check(self, path: Path) -> Report | Unreadable:
        try:
            file = self.project.open(path)
        except Unreadable as error:
            return error
        diagnostics, depth, coverage = [], Depth(), None
        if self.project.observes:
            from gradtyped.checker.project.measuring import coverage_of  # Slow to import.

            coverage = coverage_of(file)
        elif not file.is_ignored:
            diagnostics, followed = file.diagnostics(), [*file.forward_methods().values()]
            depth = Depth(*file.checker.statements(file.module), sum(followed), len(followed))
        places = {found.line: file.cell_and_line(found.line) for found in diagnostics}
        unreadable = self.project.unreadable_imports(file)
        # Which of several importers needs an unreadable module is known only by checking them.
        lacked_memory = file.module in file.checker.lacked_memory
        if self.records and not (unreadable or lacked_memory):
            inputs, digest = self._digests.after_check(file, diagnostics)
            said = [_relinked(found, self._digests.roots.name) for found in diagnostics]
            record = inputs, digest, said, list(places.items()), depth, coverage
            self.records.write(self._key(path), record)
        return Report(path, diagnostics, places, depth, unreadable, coverage)

    def _key(self, path: Path) -> str:
        """All projects share the cache, and two with the same key only take turns in it."""
        sections, silenced = self.project.settings_of(path)
        settings = self.project.observes, sections, sorted(silenced)
        return f"{self._fingerprint} {settings} {self._digests.key(path)}"


def _relinked(found: Diagnostic, place: Callable[[str], object]) -> Diagnostic:
    return found._replace(
        links=tuple(to._replace(path=str(place(to.path))) for to in found.links),
        deeper=found.deeper and _relinked(found.deeper, place),
        path=found.path and str(place(found.path)),
    )


def _cache_folder(project: Project) -> Path | None:
    """None if it lies in the repository, since a checkout could bring records that hide errors."""
    home = Path(os.path.expanduser("~"))
    base = Path(os.environ.get("XDG_CACHE_HOME") or home / ".cache")
    folder, checkout = (base / "gradtyped").resolve(), repository_of(project.folder).resolve()
    is_brought = folder.is_relative_to(checkout) and not home.resolve().is_relative_to(checkout)
    return None if is_brought or not base.is_absolute() else folder
