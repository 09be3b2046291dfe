"""Annotated text as the bytes of its file: in the file's encoding, with its line ends."""

import io
import os
import re
import shutil
import tempfile
import tokenize
from collections.abc import Iterator, Sequence
from importlib.util import decode_source
from pathlib import Path

from gradtyped.checker.annotating.edits import Edit, applied

_LINE = re.compile(r"([^\r\n]*)(\r\n|\r|\n|\Z)")


class Changed(Exception):
    """The file no longer holds the text that was annotated."""


def encoded(old: bytes, before: str, edits: Sequence[Edit]) -> tuple[list[bytes], list[bytes]]:
    """The file's lines before and after, with their ends. Raises `Changed` and `UnicodeError`."""
    if decode_source(old) != before:
        raise Changed("it has changed since it was read")
    encoding = tokenize.detect_encoding(io.BytesIO(old).readline)[0]
    if old.decode(encoding).encode(encoding) != old:
        raise UnicodeError(f"saving it as {encoding} would change other characters")
    lines = _LINE.findall(old.decode(encoding))
    new = applied([line + end for line, end in lines], _with_ends(edits, [end for _, end in lines]))
    return old.splitlines(keepends=True), "".join(new).encode(encoding).splitlines(keepends=True)


def _with_ends(edits: Sequence[Edit], ends: Sequence[str]) -> Iterator[Edit]:
    """A new line ends as the one does that stood there. `ends` are those of the old lines."""
    for start, stop, lines in edits:
        end = ends[start] or ends[0] or "\n"
        last = ends[stop - 1] if stop > start else end
        yield Edit(start, stop, [*(line + end for line in lines[:-1]), lines[-1] + last])


def replace(path: Path, content: bytes) -> None:
    """Whole or not at all. A link stays a link, and the file keeps its mode."""
    target = path.resolve()
    with target.open("r+b"):  # A rename would not notice that it is read-only.
        pass
    handle, temporary = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        shutil.copymode(target, temporary)
        os.replace(temporary, target)
    finally:
        Path(temporary).unlink(missing_ok=True)
