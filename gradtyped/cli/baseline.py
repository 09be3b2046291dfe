"""The errors that a project has accepted for now. Later releases must read this file too.

It has a line of JSON for each error, in order, so that most changes to it merge.
"""

from __future__ import annotations

import ast
import json
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gradtyped.checker import api
from gradtyped.checker.api import Diagnostic, Report, UsageError

_CONFLICT_MARKS = "<<<<<<<", "|||||||", "=======", ">>>>>>>"
_MEND = "mend it, or delete the file and write it again with --write-baseline"


class Known(NamedTuple):
    """An error by what stays when lines move or are formatted anew. Messages name lines."""

    file: str
    within: str
    code: str
    source: str


class Baseline:
    """Raises `UsageError`. One that `is_written` takes in all errors, and need not exist yet."""

    def __init__(self, path: Path, project: api.Project, *, is_written: bool) -> None:
        self.path = path
        self._project = project
        self._is_written = is_written
        lines = [] if is_written and not path.exists() else [*_read(path)]
        self._old = Counter(known for known, _ in lines)
        # The file whose check finds each error. That may be another than the one that has it.
        self._through = dict(lines)
        self._found: Counter[Known] = Counter()
        self._checked: set[str] = set()
        self.passed_over = 0

    @property
    def mended(self) -> int:
        """How many of its errors are gone from the files that were checked."""
        gone = self._old - self._found
        return sum(count for known, count in gone.items() if self._through[known] in self._checked)

    def new_in(self, report: Report) -> list[Diagnostic]:
        """Where it holds fewer errors of a kind than there are, any may be the new one."""
        name, through = self._name(report.path), self._name(report.through or report.path)
        self._checked.add(through)
        errors = [each for each in report.diagnostics if each.severity == "error"]
        tree = (
            api.Parsed(report.path, self._project.source(report.path)[0]).tree if errors else None
        )
        keys = {error: _known(name, tree, error) for error in errors if tree}
        self._found.update(keys.values())
        self._through |= dict.fromkeys(keys.values(), through)
        new = []
        for each in report.diagnostics:
            if (key := keys.get(each)) is None:
                new.append(each)
            elif self._is_written or self._found[key] <= self._old[key]:
                self.passed_over += 1
            else:
                alike = f"the baseline holds only {self._old[key]} of {self._found[key]} like this"
                new.append(each._replace(notes=each.notes + (alike,) * (key in self._old)))
        return new

    def write(self) -> None:
        """What it held of files that were not checked stays, unless they are gone."""
        folder = self.path.resolve().parent
        kept = [
            known
            for known in (self._old - self._found).elements()
            if self._through[known] not in self._checked
            and all(os.path.exists(folder / file) for file in (known.file, self._through[known]))
        ]
        lines = map(self._line, sorted([*kept, *self._found.elements()]))
        try:
            self.path.touch()
            api.replace(self.path, "".join(f"{line}\n" for line in lines).encode())
        except OSError as error:
            raise UsageError(f"cannot write the baseline {self.path}: {error.strerror}") from None

    def _name(self, path: Path) -> str:
        return Path(os.path.relpath(path.resolve(), self.path.resolve().parent)).as_posix()

    def _line(self, known: Known) -> str:
        through = self._through[known]
        return json.dumps(known._asdict() | ({} if through == known.file else {"through": through}))


def _read(path: Path) -> Iterator[tuple[Known, str]]:
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except FileNotFoundError:
        raise UsageError(f"the baseline {path} does not exist: use --write-baseline") from None
    except OSError as error:
        raise UsageError(f"cannot read the baseline {path}: {error.strerror}") from None
    except UnicodeError:
        raise UsageError(f"{path}: a baseline must be saved as UTF-8") from None
    for number, line in enumerate(lines, 1):
        if line.startswith(_CONFLICT_MARKS):
            raise UsageError(f"{path}:{number}: the baseline has a merge conflict; {_MEND}")
        if line.strip():
            yield _parsed(line, f"{path}:{number}")


def _parsed(line: str, place: str) -> tuple[Known, str]:
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict) or any(type(fields.get(f)) is not str for f in Known._fields):
        form = f"one JSON object with the texts {', '.join(Known._fields)}"
        raise UsageError(f"{place}: this is no line of a baseline, which is {form}")
    known = Known._make(fields[name] for name in Known._fields)
    return known, str(fields.get("through", known.file))


def _known(file: str, tree: ast.AST, error: Diagnostic) -> Known:
    """By the innermost code that holds the error, and the definitions around that."""
    start, end = (error.line, error.column), (error.end_line, error.end_column)
    holders = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.expr | ast.stmt | ast.arg)
        and (node.lineno, node.col_offset) <= start
        and end <= (node.end_lineno or 0, node.end_col_offset or 0)
    ]
    definitions = ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef
    within = ".".join(node.name for node in holders if isinstance(node, definitions))
    source = ast.unparse(holders[-1]).partition("\n")[0] if holders else ""
    return Known(file, within, error.code or "misc", source)
