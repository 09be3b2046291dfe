"""What a recorded run has shown of one file."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

_ARRAY = re.compile(r"(numpy\.)?(\w+)\[((?:~?\d{1,18}(?:, ~?\d{1,18})*)?)\]", re.ASCII)
Position = tuple[int, int]


class Examples(NamedTuple):
    """`held` has the written type of the name that is bound at each line and column.

    `dropped` names the variables whose code has moved on. `needed` gains the positions at which the
    record has told a check something new. Those in `shown_only` count for no error.
    """

    held: dict[Position, Any]
    uses: list[dict[str, Any]]
    dropped: list[str]
    shown_only: set[Position]
    needed: set[Position]


def gist(examples: Mapping[Path, Examples]) -> str:
    """All that results depend on, apart from the lines that the variables are on."""
    said = ([*e.held.values(), e.uses, e.dropped, len(e.shown_only)] for e in examples.values())
    return ascii([*examples, *said])


class WrittenArray(NamedTuple):
    """`varying` holds the axes that had several sizes, of which `sizes` has the largest."""

    is_numpy: bool
    dtype: str
    sizes: tuple[int, ...]
    varying: frozenset[int]


def array_in(written: object) -> WrittenArray | None:
    """From a text such as `float32[~32, 10]`."""
    match = _ARRAY.fullmatch(written) if isinstance(written, str) else None
    if match is None:
        return None
    words = match[3].split(", ") if match[3] else []
    varying = frozenset(axis for axis, word in enumerate(words) if word[0] == "~")
    return WrittenArray(bool(match[1]), match[2], tuple(int(w.lstrip("~")) for w in words), varying)


def is_a_type(written: object) -> bool:
    if not isinstance(written, dict):
        is_plain = (
            written in ("Any", "bool", "float", "int", "str") or array_in(written) is not None
        )
        return written is None or type(written) is int or is_plain
    match [*written.items()]:
        case [("dict", dict(parts))]:
            return all(map(is_a_type, parts.values()))
        case [("tuple" | "list" | "some" | "dict", list(parts))]:
            return all(map(is_a_type, parts))
    return False
