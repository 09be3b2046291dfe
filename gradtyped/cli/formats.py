"""A diagnostic as a line of text, as mypy's JSON, or as a GitHub annotation."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

# Importing `File` loads the interpreter, which a cached result does not need.
if TYPE_CHECKING:
    from gradtyped.checker.api import Diagnostic, File, Report


def place_text(path: Path | str, cell: int | None, line: int) -> str:
    return f"{path}:{line}" if cell is None else f"{path}:cell {cell}:{line}"


def as_text(file: File | Report, diagnostic: Diagnostic) -> str:
    place = place_text(file.path, *file.cell_and_line(diagnostic.line))
    code = f"  [{diagnostic.code}]" if diagnostic.code and diagnostic.severity == "error" else ""
    lines = [f"{place}: {diagnostic.severity}: {diagnostic.message}{code}"]
    return "\n".join(lines + [f"{place}: note: {note}" for note in diagnostic.notes])


def as_json(file: File | Report, diagnostic: Diagnostic) -> str:
    cell, line = file.cell_and_line(diagnostic.line)
    return json.dumps(
        {
            "file": str(file.path),
            **({} if cell is None else {"cell": cell}),
            "line": line,
            "column": diagnostic.column,
            "end_line": line + diagnostic.end_line - diagnostic.line,
            "end_column": diagnostic.end_column,
            "message": diagnostic.message,
            "hint": "\n".join(diagnostic.notes) or None,
            "code": diagnostic.code or "misc",
            "severity": diagnostic.severity,
            **({"through": str(through)} if (through := getattr(file, "through", None)) else {}),
        }
    )


def as_github(file: File | Report, diagnostic: Diagnostic) -> str:
    cell, _ = file.cell_and_line(diagnostic.line)
    span = {"line": diagnostic.line, "endLine": diagnostic.end_line, "col": diagnostic.column + 1}
    properties = {
        "file": in_repository(file.path).as_posix(),
        **({} if cell else span),
        "title": diagnostic.code or "gradtyped",
    }
    listed = ",".join(f"{name}={_escaped(str(value), ':,')}" for name, value in properties.items())
    level = "error" if diagnostic.severity == "error" else "notice"
    return f"::{level} {listed}::{_escaped(in_full(file, diagnostic))}"


def in_full(file: File | Report, diagnostic: Diagnostic) -> str:
    """GitHub counts the lines of a notebook's JSON, so there the message names the place."""
    cell, line = file.cell_and_line(diagnostic.line)
    place = f"line {line} of cell {cell}: " if cell else ""
    return "\n".join((place + diagnostic.message, *diagnostic.notes))


def in_repository(path: Path) -> Path:
    """GitHub finds a file by its path from the repository's root, wherever the command ran."""
    file = path.absolute().parent.resolve() / path.name
    roots = [folder for folder in file.parents if (folder / ".git").exists()]
    roots += [Path(folder).resolve() for folder in [os.environ.get("GITHUB_WORKSPACE")] if folder]
    return next((file.relative_to(root) for root in roots if root in file.parents), path)


def _escaped(text: str, also: str = "") -> str:
    """So that a file name or a quoted line cannot start a workflow command of its own."""
    return "".join(f"%{ord(c):02X}" if c in f"%\r\n{also}" else c for c in text)


FORMATS: dict[str, Callable[[File | Report, Diagnostic], str]] = {
    "text": as_text,
    "json": as_json,
    "github": as_github,
}
