"""What the checker tells its user."""

from typing import Literal, NamedTuple

from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.use import Use


class Diagnostic(NamedTuple):
    """Lines count from 1. Columns count UTF-8 bytes from 0, as in `ast` and mypy."""

    line: int
    column: int
    end_line: int
    end_column: int
    severity: Literal["error", "note"]
    message: str
    code: Code | None
    notes: tuple[str, ...] = ()
    # For an error, a use in which it shows.
    use: Use | None = None
    # For a `tensor-unchecked` note, that the code was read, though not with all its values.
    is_read: bool = False
