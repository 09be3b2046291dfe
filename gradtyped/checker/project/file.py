"""One file of a project: its errors, and what the checker knows of its tensors."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from gradtyped.checker.project.suppression import Suppression
from gradtyped.checker.project.urgency import by_urgency, owners_of_lines
from gradtyped.checker.report.diagnostics import Diagnostic
from gradtyped.checker.source.module import Module
from gradtyped.checker.state.codes import Code
from gradtyped.checker.uses.units import Def, Unit
from gradtyped.checker.values.descriptions import source_text

# `gradtyped check` needs none of these, so each is imported where it is used.
if TYPE_CHECKING:
    from gradtyped.checker.insight.axis_names import AxisNames
    from gradtyped.checker.insight.hover import Hover
    from gradtyped.checker.insight.labels import Label
    from gradtyped.checker.insight.views import View
    from gradtyped.checker.insight.walkthrough import Walkthrough
    from gradtyped.checker.project.checkers import Checkers
    from gradtyped.checker.project.layout import Search
    from gradtyped.checker.project.notebooks import Notebook
    from gradtyped.checker.uses.table import Row
    from gradtyped.checker.values.core import Value


class File:
    """Lines count from 1, and run on through a notebook's cells; `cell_and_line` splits them."""

    def __init__(
        self,
        path: Path,
        module: Module,
        checkers: Checkers,
        search: Search,
        suppression: Suppression,
        notebook: Notebook | None = None,
    ) -> None:
        self.path = path
        self.module = module
        self.search = search
        self.checker = checkers.of(search)
        self.notebook = notebook
        # For each word that its checks have looked for all over the project, the files that it saw.
        self.consulted: dict[str, dict[Path | None, None]] = {}
        self._neighbours = checkers.neighbours[search]
        self.tree = module.tree
        self.lines = notebook.written if notebook else module.lines
        self.cell_and_line = module.cell_and_line
        self.place = module.place
        self._suppression = suppression
        self._broken = notebook.broken if notebook else {}

    @property
    def is_ignored(self) -> bool:
        """Whether the settings, or a comment, silence all of it."""
        return self._suppression.ignores_all

    def diagnostics(self, lines: range | None = None) -> list[Diagnostic]:
        """What to report, after mypy's settings and ignore comments."""
        return [] if self.is_ignored else self._suppression.apply(self.findings(lines))

    def unsuppressed(self, found: list[Diagnostic]) -> list[Diagnostic]:
        """The same, for what a run has found."""
        return self._suppression.apply(found)

    def findings(self, lines: range | None = None) -> list[Diagnostic]:
        """Every diagnostic, for mypy, which applies its own settings."""
        if self._suppression.starts_with_ignore:  # mypy drops the code, and forgets the comment.
            return []
        with self.consulting():
            found = [d for d in self.checker.check(self.module) if not self._is_excused(d.deeper)]
        for line, cause in self._broken.items():
            message = f"this cell was not checked: {cause}"
            found.append(Diagnostic(line, 0, line, 0, "note", message, Code.UNCHECKED))
        return sorted((d for d in found if lines is None or d.line in lines), key=_place)

    def _is_excused(self, deeper: Diagnostic | None) -> bool:
        """An ignore comment on the line at fault holds for the calls that lead there."""
        homes = (m for m in self.checker.loader.modules if deeper and str(m.path) == deeper.path)
        return any(deeper and Suppression(m, (), set()).is_ignored(deeper) for m in homes)

    @contextmanager
    def consulting(self) -> Iterator[None]:
        """The files that the block looks through for a word count as inputs of this one."""
        self._neighbours.given = self.consulted
        yield
        self._neighbours.given = {}

    def diagnostics_in_steps(
        self, earlier: list[Diagnostic], edited: range, changed: set[str]
    ) -> Iterator[list[Diagnostic]]:
        """Renew `earlier` one function at a time, beginning with what an edit is likely to break.

        `changed` holds the names that have changed in other files, and gains this file's.
        """
        units = self.checker.units(self.module)
        for unit in by_urgency(self.module, units, edited, changed):
            found = self._suppression.apply(self.checker.check(self.module, only=[unit]))
            others = [old for old in earlier if self._owners[old.line] is not unit]
            earlier = sorted({*others, *found}, key=_place)
            yield earlier
        # An error can lie on a line of another unit than the one that found it.
        yield self.diagnostics()

    def used_modules(self) -> set[Module]:
        """All that its findings may depend on."""
        found = {self.module}
        if paths := {path for paths in self.consulted.values() for path in paths}:
            found |= {module for module in self.checker.loader.modules if module.path in paths}
        pending = list(found)
        while pending:
            new = pending.pop().uses - found
            found |= new
            pending += new
        return found

    def forward_methods(self) -> dict[Def, bool]:
        """Each `forward` that returns something, and whether it was followed to its end."""
        forwards = self.checker.forwards(self.module).items()
        return {node: followed for node, followed in forwards if _returns_a_value(node)}

    def models(self) -> list[Row]:
        """For each model, the uses that are known to work and to fail."""
        return self.checker.table(self.module)

    def axis_names(self) -> Iterator[AxisNames | None]:
        """What `annotate` would call each input's axes. That is slow, so it goes in steps."""
        from gradtyped.checker.insight.axis_names import axis_names

        return axis_names(self.checker, self.module)

    def labels(self, lines: range | None = None, names: AxisNames | None = None) -> Iterator[Label]:
        """The types to show beside the code. This, `hover` and `views` need `observe`."""
        from gradtyped.checker.insight.labels import labels

        for view in self.views(self._units_in(lines)):
            renamed = self._renaming(view, names)
            yield from (label._replace(text=renamed(label.text)) for label in labels(*view))

    def values_in(self, unit: Unit) -> dict[ast.expr, Value]:
        """Those that its labels show."""
        from gradtyped.checker.insight.views import view_of

        ((_, outcome),) = self.checker.outcomes(self.module, only=[unit])
        return view_of(self.checker, self.module, unit, outcome).trace.outcome.observed

    def lines_of_units(self, lines: range) -> set[int]:
        """All lines of the functions, the classes' bodies or the top level that these are in."""
        units = set(self._units_in(lines) or ())
        return {line for line, owner in enumerate(self._owners) if owner in units}

    def hover(self, line: int, column: int, names: AxisNames | None = None) -> Hover | None:
        from gradtyped.checker.insight.hover import hover

        view = next(self.views(self._units_in(range(line, line + 1))), None)
        if view is None or (found := hover(*view, line, column)) is None:
            return None
        renamed = self._renaming(view, names)
        return found._replace(text="\n".join(map(renamed, found.text.split("\n"))))

    def walk_through(self, expression: str) -> Walkthrough:
        from gradtyped.checker.insight.walkthrough import walk_through

        return walk_through(self.checker, self.module, expression)

    def source_of(self, node: ast.expr | Def) -> str:
        return source_text(self.module, node)

    @cached_property
    def _owners(self) -> list[Unit]:
        return owners_of_lines(self.module, self.checker.units(self.module))

    def _units_in(self, lines: range | None) -> list[Unit] | None:
        return (
            None if lines is None else list(dict.fromkeys(self._owners[lines.start : lines.stop]))
        )

    def _renaming(self, view: View, names: AxisNames | None) -> Callable[[str], str]:
        from gradtyped.checker.insight.axis_names import Renaming

        name = self.checker.name(self.module, view.trace.unit)
        return Renaming(view.trace, (names or {}).get(name, {}))

    def views(self, units: list[Unit] | None) -> Iterator[View]:
        from gradtyped.checker.insight.views import view_of

        for unit, outcome in self.checker.outcomes(self.module, only=units):
            yield view_of(self.checker, self.module, unit, outcome)


def _returns_a_value(function: Def) -> bool:
    if isinstance(function.body[-1], ast.Return):
        return function.body[-1].value is not None
    return any(isinstance(node, ast.Return) and node.value for node in ast.walk(function))


def _place(diagnostic: Diagnostic) -> tuple[int, int, str]:
    return diagnostic.line, diagnostic.column, diagnostic.message
