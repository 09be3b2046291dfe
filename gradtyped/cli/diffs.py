"""Writing edits to their file, or as a diff. `difflib` would seek them again, in quadratic time."""

from __future__ import annotations

import codecs
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from gradtyped.checker import api

if TYPE_CHECKING:
    from gradtyped.checker.api import Edit

CONTEXT = 3
_NO_NEWLINE = b"\n\\ No newline at end of file\n"


def deliver(path: Path, before: str, edits: Sequence[Edit], *, write: bool) -> bool:
    """False, with a message, if the file no longer holds `before` or cannot be written."""
    try:
        old, new = api.encoded(path.read_bytes(), before, edits)
        if write:
            api.replace(path, b"".join(new))
    except (OSError, SyntaxError, UnicodeError, api.Changed) as error:
        cause = getattr(error, "strerror", None) or error
        print(f"{path}: error: left as it is: {cause}", file=sys.stderr)
        return False
    if not write:
        _print_diff(path, old, new, edits)
    return True


def _print_diff(path: Path, old: list[bytes], new: list[bytes], edits: Sequence[Edit]) -> None:
    """In the file's own bytes, so that `git apply` and `patch -p1` take it."""
    name = os.fsencode(path.as_posix().lstrip("/"))
    sys.stdout.flush()
    for line in b"--- a/%s\n" % name, b"+++ b/%s\n" % name, *_hunks(old, new, edits):
        sys.stdout.buffer.write(line if line.endswith((b"\n", b"\r")) else line + _NO_NEWLINE)
    sys.stdout.buffer.flush()


def _hunks(old: list[bytes], new: list[bytes], edits: Sequence[Edit]) -> Iterator[bytes]:
    if edits[0].stop == 0 and old[0].startswith(codecs.BOM_UTF8):  # The mark leaves that line.
        edits = [edits[0]._replace(stop=1, lines=[*edits[0].lines, ""]), *edits[1:]]
    groups: list[list[Edit]] = []
    for edit in edits:
        if not groups or edit.start - groups[-1][-1].stop > 2 * CONTEXT:
            groups.append([])
        groups[-1].append(edit)
    shift = 0
    for group in groups:
        first = at = max(group[0].start - CONTEXT, 0)
        last, new_first = min(group[-1].stop + CONTEXT, len(old)), first + shift
        body: list[bytes] = []
        for start, stop, lines in group:
            body += [b" " + line for line in old[at:start]] + [b"-" + s for s in old[start:stop]]
            body += [b"+" + line for line in new[start + shift : start + shift + len(lines)]]
            at, shift = stop, shift + len(lines) - (stop - start)
        counts = first + 1, last - first, new_first + 1, last + shift - new_first
        yield from (b"@@ -%d,%d +%d,%d @@\n" % counts, *body, *(b" " + s for s in old[at:last]))
