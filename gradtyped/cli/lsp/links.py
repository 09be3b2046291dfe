"""The places that a message names, for an editor to link."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from gradtyped.checker.api import Diagnostic

_PLACE = re.compile(
    r"\b(?:at|from) (?:line (?P<own>\d+)(?: of cell (?P<cell>\d+))?"
    r"|(?P<file>[^\s:,;`]+\.\w+):(?P<line>\d+))"
)


class Link(NamedTuple):
    """`text` is the clause that ends with the place."""

    text: str
    path: str
    line: int
    cell: int | None


def links(diagnostic: Diagnostic, path: Path, others: Iterable[Path]) -> Iterator[Link]:
    """`others` are the files that it may mean by their bare names. A name must fit only one."""
    for note in diagnostic.notes:
        start = 0
        for place in _PLACE.finditer(note):
            text, start = note[start : place.end()].lstrip(",; "), place.end()
            if place["own"]:
                yield Link(text, str(path), int(place["own"]), int(place["cell"] or 0) or None)
                continue
            named = {other for other in others if other.name == place["file"] and other != path}
            beside = Path(os.path.normpath(path.parent / place["file"]))
            if len(named) == 1 or (not named and beside.is_file()):
                yield Link(text, str(named.pop() if named else beside), int(place["line"]), None)
