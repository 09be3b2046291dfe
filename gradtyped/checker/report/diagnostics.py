"""What the checker tells its user."""

from typing import Any, Literal, NamedTuple, Self

from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.use import Use


class Link(NamedTuple):
    """A clause of a note, and the place that it names. In a notebook, `line` counts in `cell`."""

    text: str
    path: str
    cell: int | None
    line: int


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
    links: tuple[Link, ...] = ()
    # The same error as it stands in another file of the project, whose `path` it then has.
    deeper: "Diagnostic | None" = None
    path: str = ""

    @classmethod
    def from_json(cls, fields: list[Any]) -> Self:
        found = cls(*fields)
        use = found.use and Use._make(tuple(f) if isinstance(f, list) else f for f in found.use)
        code, links = found.code and Code(found.code), tuple(map(Link._make, found.links))
        found = found._replace(deeper=found.deeper and cls.from_json([*found.deeper]))
        return found._replace(code=code, notes=tuple(found.notes), use=use, links=links)
