"""Fixes that are offered only once the checker finds their error gone, and no new one."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from gradtyped.checker.annotating import surroundings
from gradtyped.checker.annotating.edits import applied
from gradtyped.checker.annotating.remedies import Fix, remedies
from gradtyped.checker.project.errors import Unreadable
from gradtyped.checker.project.file import File
from gradtyped.checker.project.project import Project
from gradtyped.checker.report.diagnostics import Diagnostic
from gradtyped.checker.uses.stack import deep_recursion

# Each costs a check of the file.
MAX_TRIES = 8


def fix_for(
    project: Project, file: File, error: Diagnostic, users: Sequence[Path] = ()
) -> Fix | None:
    """The project must `observe`, and stays as it is. `users` must gain no error either."""
    with deep_recursion():
        draft = project.draft()
        allowed = _errors(project, file.path) - {(error.line, error.code)}
        for fix in islice(remedies(file, error), MAX_TRIES):
            with suppress(Unreadable):
                draft.edit(file.path, "\n".join(applied(file.lines, [fix.edit])))
                if _errors(draft, file.path) <= allowed and all(
                    _errors(draft, path) <= _errors(project, path) for path in users
                ):
                    return fix
    return None


def fix_all(project: Project, path: Path) -> list[Fix]:
    """Each applies to the text that the last one gave. The project comes to hold the result."""
    fixes: list[Fix] = []
    users = surroundings.users(project, [file := project.open(path)])
    for line, code in sorted(_errors(project, path), key=lambda error: error[0]):
        error = next((d for d in file.diagnostics() if (d.line, d.code) == (line, code)), None)
        if error and (fix := fix_for(project, file, error, users)):
            fixes.append(fix)
            project.edit(path, "\n".join(applied(file.lines, [fix.edit])))
            file = project.open(path)
    return fixes


def _errors(project: Project, path: Path) -> set[tuple[int, object]]:
    with suppress(Unreadable):
        return {(d.line, d.code) for d in project.open(path).diagnostics() if d.severity == "error"}
    return set()
