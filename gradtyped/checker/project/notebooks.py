"""A notebook's cells as one Python text, in which each line of a cell stays one line."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from gradtyped.checker.project.errors import OtherLanguage
from gradtyped.checker.project.magics import CellReader


class Notebook(NamedTuple):
    """`written` is what the user sees. `broken` has the cause for each cell that is not checked."""

    text: str
    written: list[str]
    cell_starts: list[int]
    broken: dict[int, str]


class _MeantToFail(str):
    """A cell that shows an error on purpose, as a tutorial's do."""


def read_cells(content: bytes) -> list[str | None]:
    """The source of each cell, or None for one that is not code."""
    try:
        document = json.loads(content)
    except ValueError as error:
        raise ValueError(f"a notebook is JSON, and this is not: {error}") from None
    try:
        metadata = document.get("metadata", {})
        language = metadata.get("kernelspec", {}).get("language")
        language = language or metadata.get("language_info", {}).get("name") or "python"
        if "python" not in language.lower():
            raise OtherLanguage(f"the notebook is in {language}, not Python")
        cells = document["cells"]
        return [_source(c) if c["cell_type"] == "code" else None for c in cells]
    except (AttributeError, KeyError, TypeError):
        raise ValueError("it is not a notebook of format 4; save it again with Jupyter") from None


def _source(cell: dict[str, Any]) -> str:
    is_tagged = "raises-exception" in cell.get("metadata", {}).get("tags", ())
    return (_MeantToFail if is_tagged else str)("".join(cell["source"]))


def join_cells(cells: Sequence[str | None]) -> Notebook:
    code: list[str] = []
    written: list[str] = []
    starts, broken = [], {}
    reader = CellReader("\n".join(filter(None, cells)))
    for cell in cells:
        starts.append(len(code) + 1)
        if cell is None:
            continue
        lines = re.split(r"\r\n?|\n", cell.rstrip().removeprefix("\ufeff"))
        written += lines
        python, line, cause = reader.read(lines, is_meant_to_fail=type(cell) is _MeantToFail)
        if cause:
            broken[len(code) + min(line, len(lines))] = cause
        code += [*python, *[""] * (len(lines) - len(python))]
    return Notebook("\n".join([*code, ""]), [*written, ""], starts, broken)
