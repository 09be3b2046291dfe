"""`gradtyped explain`: a file's source, with the inferred types beside it."""

import argparse
import ast
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from rich.console import Console
from rich.text import Text

from gradtyped.checker.api import File, Project, Unreadable, UsageError
from gradtyped.cli.formats import as_text
from gradtyped.cli.listing import joined, listing
from gradtyped.cli.reading import Reading, complaint

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def run(options: argparse.Namespace) -> int:
    if options.file is None and not options.entries:
        raise UsageError("explain takes a FILE, or an --entry")
    if options.file and options.file.is_dir():
        raise UsageError(f"{options.file} is a folder; explain takes one file")
    paths = [options.file] if options.file else []
    project = Project(paths, python=options.python, entries=options.entries, observe=True)
    console, reading = Console(soft_wrap=True), Reading(project)
    if not options.entries:
        for file in reading:
            console.print(explained(file, _lines_of(file, options.name)))
        return 2 if reading.unreadable else 0
    try:
        named = project.open(options.file) if options.file else None
        only = (named.path, _lines_of(named, options.name)) if named and options.name else None
        for path, _, expression in project.given_entries:
            console.print(joined(_walked(project, project.open(path), expression, only)))
    except Unreadable as error:
        raise UsageError(complaint(error)) from None
    reading.name_imports()
    return 0


def explained(file: File, shown: range) -> Text:
    *_, names = file.axis_names()
    return joined(listing(file, shown, file.labels(shown, names), file.diagnostics(shown)))


def _walked(
    project: Project, home: File, expression: str, only: tuple[Path, range] | None
) -> Iterator[Text]:
    walk, found = home.walk_through(expression), home.diagnostics()
    unsaid = [d for d in found if any(walk.title in text for text in (d.message, *d.notes))]
    opened = cache(lambda path: (file := project.open(path), file.diagnostics()))
    for path, name, lines, labels in walk.steps:
        if only is None or (project.is_same(path, only[0]) and lines.start in only[1]):
            file, diagnostics = (home, found) if project.is_same(path, home.path) else opened(path)
            yield Text(f"{project.shown(path)}: {name}", "bold")
            yield from listing(file, lines, labels, diagnostics)
            yield Text()
            unsaid = [d for d in unsaid if file is not home or d.line not in lines]
    yield Text(f"{expression}  # {walk.result}", "bold")
    yield from (Text(as_text(home, diagnostic)) for diagnostic in unsaid)


def _lines_of(file: File, name: str | None) -> range:
    """The numbers of the lines of a class or function, or of the whole file."""
    if name is None:
        return range(1, len(file.lines) + bool(file.lines[-1]))
    node: ast.Module | Definition = file.tree
    for part in name.split("."):
        inside = {n.name: n for n in node.body if isinstance(n, Definition)}
        if part not in inside:
            others = f"; there is {', '.join(inside)}" if inside else ""
            raise UsageError(f"{file.path} has no class or function {name}{others}")
        node = found = inside[part]
    first = min(part.lineno for part in (found, *found.decorator_list))
    return range(first, (found.end_lineno or first) + 1)
