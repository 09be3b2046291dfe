"""The lines from a `def` to its colon, and laying them out as ruff and black do."""

import ast
import itertools
import re
import tokenize
from collections.abc import Iterator, Sequence
from typing import NamedTuple

# Formatters do not count these towards a line's length.
_PRAGMA = re.compile(r"\s*#\s*(noqa|type:|pyright:|pylint:|ruff:|flake8:|nosec).*")


class Header(NamedTuple):
    """`text` is of whole lines. The numbers are offsets in it, of the marks that divide it."""

    text: str
    opening: int
    commas: list[int]
    closing: int
    colon: int
    has_comments: bool

    @property
    def parameters(self) -> list[str]:
        spans = itertools.pairwise([self.opening, *self.commas, self.closing])
        return [part for start, end in spans if (part := self.text[start + 1 : end].strip())]


def read_header(lines: Iterator[str]) -> Header:
    """`lines` start at that of the `def`."""
    read: list[str] = []

    def next_line() -> str:
        read.append(next(lines) + "\n")
        return read[-1]

    nesting: list[str] = []
    opening = closing = 0
    commas, has_comments = [], False
    for token in tokenize.generate_tokens(next_line):
        mark, (row, column) = token.string, token.start
        at = sum(map(len, read[: row - 1])) + column
        has_comments |= token.type == tokenize.COMMENT
        if token.type not in (tokenize.OP, tokenize.NAME):
            continue
        if mark in ("(", "[", "{", "lambda"):
            opening = opening or (at if mark == "(" and not nesting else 0)
            nesting.append(mark)
        elif mark in (")", "]", "}") or (mark == ":" and nesting[-1:] == ["lambda"]):
            nesting.pop()
            closing = closing or (at if opening and not nesting else 0)
        elif mark == "," and len(nesting) == 1 and opening and not closing:
            commas.append(at)
        elif mark == ":" and not nesting:
            break
    return Header("".join(read[:row])[:-1], opening, commas, closing, at, has_comments)


def wrapped(text: str, added: Sequence[str], width: int, step: str) -> str | None:
    """A header in which the lines with the `added` texts fit. `step` is one level of indent."""

    def fits(layout: str) -> bool:
        changed = (line for line in layout.split("\n") if any(each in line for each in added))
        return all(_length(line) <= width for line in changed)

    if fits(text):
        return text
    header = read_header(iter(text.split("\n")))
    parameters, result = header.parameters, text[header.closing + 1 : header.colon].strip()
    if header.has_comments or any("\n" in part for part in (*parameters, result)):
        return None
    indent = text[: len(text) - len(text.lstrip())]
    ending = f") {result}" if result else ")"
    if _length(indent + ending + text[header.colon :]) > width:
        if (items := _items(result.removeprefix("->").strip())) is None:
            return None
        ending = f") -> {items[0]}[{_block(items[1:], indent, step, width)}]"
    keeps_lines = text[header.opening : header.closing].rstrip().endswith(",")
    block = _block(parameters, indent, step, 0 if keeps_lines else width) if parameters else ""
    layout = text[: header.opening + 1] + block + ending
    is_settled = fits(layout) and (parameters or "\n" in ending)
    return layout + text[header.colon :] if is_settled else None


def _length(line: str) -> int:
    return len(_PRAGMA.sub("", line).expandtabs(4))


def _block(parts: Sequence[str], indent: str, step: str, width: int) -> str:
    """What stands between two brackets: one line if that fits, and else a line for each part."""
    together = f"{indent}{step}{', '.join(parts)}"
    if len(parts) > 1 and _length(together) <= width:
        return f"\n{together}\n{indent}"
    return "".join(f"\n{indent}{step}{part}," for part in parts) + f"\n{indent}"


def _items(annotation: str) -> list[str] | None:
    """The head and the items of a tuple's type. A string cannot be split, so each item is one."""
    node = ast.parse(annotation or "None", mode="eval").body
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        quote, items = annotation[0], _items(node.value)
        if items is None or quote in node.value:
            return None
        return [items[0], *(quote + item + quote for item in items[1:])]
    if not (isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Tuple)):
        return None
    parts = [ast.get_source_segment(annotation, n) or "" for n in (node.value, *node.slice.elts)]
    return parts if parts[0].lower().endswith("tuple") and "..." not in parts else None
