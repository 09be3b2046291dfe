"""Changes to a text, as lines that replace others."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

T = TypeVar("T")


class Edit(NamedTuple):
    """`lines` take the place of `start:stop`, which count from 0. They have no line ends."""

    start: int
    stop: int
    lines: list[str]


def applied(old: Sequence[T], edits: Iterable[Edit]) -> list[T | str]:
    new: list[T | str] = []
    done = 0
    for start, stop, lines in sorted(edits, key=lambda edit: edit[:2]):
        new += [*old[done:start], *lines]
        done = stop
    return [*new, *old[done:]]


def combined(count: int, rounds: Iterable[Iterable[Edit]]) -> list[Edit]:
    """What several rounds of edits, each on the last one's result, do to `count` lines."""
    lines: list[int | str] = [*range(count)]
    for edits in rounds:
        lines = applied(lines, edits)
    found, start, added = [], 0, []
    for line in *lines, count:
        if isinstance(line, str):
            added.append(line)
            continue
        if added or line > start:
            found.append(Edit(start, line, added))
        start, added = line + 1, []
    return found


def narrowed(start: int, old: Sequence[str], new: list[str]) -> list[Edit]:
    """The replacement of `old`, which begins at `start`, less the lines that stay."""
    if len(old) != len(new):
        return [Edit(start, start + len(old), new)]
    pairs = enumerate(zip(old, new, strict=True), start)
    return [Edit(at, at + 1, [after]) for at, (before, after) in pairs if before != after]
