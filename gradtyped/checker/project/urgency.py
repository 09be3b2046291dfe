"""The order in which to check a file, so that what an edit broke is found early."""

import ast
import re
from collections.abc import Iterator

from gradtyped.checker.source.module import Module
from gradtyped.checker.uses.units import Unit

_WORD = re.compile(r"\w+")


def owners_of_lines(module: Module, units: list[Unit]) -> list[Unit]:
    """For each line number, the innermost unit that holds it. Outer units must come first."""
    owners: list[Unit] = [module.tree] * (len(module.lines) + 1)
    for unit in units:
        if not isinstance(unit, ast.Module):
            lines = _lines(unit)
            owners[lines.start : lines.stop] = [unit] * len(lines)
    return owners


def by_urgency(module: Module, units: list[Unit], edited: range, names: set[str]) -> Iterator[Unit]:
    """The edited units, then those that mention what has changed, then those that mention them.

    `names` holds what has changed in other files, and gains what has changed in this one. Every
    unit comes in the end, so going by spelling can cost only time.
    """
    owners, pending = owners_of_lines(module, units), dict.fromkeys(units)

    def take(lines: range) -> Iterator[Unit]:
        for unit in owners[lines.start : lines.stop]:
            if unit in pending:
                del pending[unit]
                yield unit

    yield from take(edited)
    words = {
        statement: set(_WORD.findall("\n".join(module.lines[lines.start - 1 : lines.stop - 1])))
        for statement in module.tree.body
        if (lines := _lines(statement))
    }
    while reached := [
        statement
        for statement, mentioned in words.items()
        if not names.isdisjoint(mentioned) or any(line in edited for line in _lines(statement))
    ]:
        for statement in reached:
            del words[statement]
            names.update(
                n for n, binders in module.bindings.by_name.items() if statement in binders
            )
            yield from take(_lines(statement))
    yield from pending


def _lines(statement: ast.stmt) -> range:
    return range(statement.lineno, (statement.end_lineno or statement.lineno) + 1)
