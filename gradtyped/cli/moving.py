"""Moving an error from the call that shows it to the line at fault, in another file."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from gradtyped.checker.api import OPT_IN, Depth, Diagnostic, Project, Report, Unreadable


def with_errors_moved(project: Project, reports: Iterable[Report]) -> Iterator[Report]:
    """Each moved error has a report of its own. Those come last, when all others are known."""
    asked: dict[Path, Path] = {}
    taken: set[tuple[Path, int, bool]] = set()
    moved: list[Report] = []
    for report in reports:
        kept = []
        for found in report.diagnostics:
            if found.deeper and not asked:
                asked = {path.resolve(): path for path in project.selected()}
            if found.deeper and (other := _moved(project, asked, report, found, found.deeper)):
                moved.append(other)
            else:
                kept.append(found)
        taken |= {_spot(report, found) for found in kept if found.severity == "error"}
        yield report._replace(diagnostics=kept)
    for report in sorted(moved, key=_order):
        if (spot := _spot(report, report.diagnostics[0])) not in taken:
            taken.add(spot)
            yield report


def _moved(
    project: Project, asked: dict[Path, Path], report: Report, found: Diagnostic, deeper: Diagnostic
) -> Report | None:
    """None if that file is left out or silenced, so that the error would be lost there."""
    path = Path(deeper.path)
    if path.resolve() in asked or project.resolver.walker.reaches(path):
        with suppress(Unreadable):
            file = project.open(asked.get(path.resolve(), project.shown(path)))
            if errors := file.unsuppressed([deeper._replace(use=found.use or deeper.use)]):
                places = {deeper.line: file.cell_and_line(deeper.line)}
                return Report(file.path, errors, places, Depth(), [], through=report.path)
    return None


def _spot(report: Report, error: Diagnostic) -> tuple[Path, int, bool]:
    return report.path, error.line, error.code in OPT_IN


def _order(report: Report) -> tuple[object, ...]:
    """Of the calls that reach one line, the first that can be run stands for all."""
    (error,) = report.diagnostics
    return *_spot(report, error), not (error.use and error.use.is_complete)
