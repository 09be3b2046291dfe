"""Putting annotations into a file's text, and changing nothing else in it."""

import ast
import re
from collections.abc import Callable, Iterable, Sequence

from gradtyped.checker.annotating.edits import Edit, narrowed
from gradtyped.checker.annotating.headers import read_header, wrapped
from gradtyped.checker.annotating.imports import import_edits
from gradtyped.checker.annotating.spelling import Import, Spelling
from gradtyped.checker.annotating.style import Style
from gradtyped.checker.insight.signatures.slots import RETURN, Slot, names_of
from gradtyped.checker.insight.signatures.suggestions import Suggestion, functions_in
from gradtyped.checker.project.file import File
from gradtyped.checker.uses.units import Def

# The start and the end of a span of a header, and its new text.
Splice = tuple[int, int, str]


class Editor:
    def __init__(self, file: File, style: Style) -> None:
        self.lines = file.module.lines
        self._tree = file.tree
        self._functions = functions_in(file.tree)
        self._spelling = Spelling(file, style.quote)
        self._width = style.width

    def fits(self, suggestion: Suggestion) -> bool:
        """Whether its lines can be short enough. Raises `NameClash`."""
        return self._header_edits(suggestion, set()) is not None

    def edits(self, suggestions: Iterable[Suggestion]) -> list[Edit]:
        needed: set[Import] = set()
        found = [edit for each in suggestions for edit in self._header_edits(each, needed) or ()]
        step = self._step(self._functions[0]) if found else ""
        return found + import_edits(self._tree, self.lines, needed, step, self._width)

    def _header_edits(self, suggestion: Suggestion, needed: set[Import]) -> list[Edit] | None:
        node = self._functions[suggestion.position]
        start = node.lineno - 1
        header = read_header(self.lines[at] for at in range(start, len(self.lines)))
        text, old = header.text, header.text.split("\n")

        def span(part: ast.expr | ast.arg) -> tuple[int, int]:
            ends = (part.lineno, part.col_offset), (part.end_lineno or 0, part.end_col_offset)
            first, last = (_offset(old, line - node.lineno, column) for line, column in ends)
            return first, last

        parameters = {a.arg: a for a in ast.iter_child_nodes(node.args) if isinstance(a, ast.arg)}
        splices, added = [], []
        for name in dict.fromkeys(slot.name for slot in suggestion.slots):
            slots = [slot for slot in suggestion.slots if slot.name == name]
            existing = node.returns if name == RETURN else parameters[name].annotation
            used: set[Import] = set()
            if existing is None:
                written = self._spelling.text(slots[0].form, used)
            elif "#" in text[slice(*span(existing))]:
                return None
            else:
                written = self._refined(text, existing, span, slots, used)
            written = self._spelling.quoted(written, used, node.lineno)
            if existing is not None:
                splices.append((*span(existing), written))
            elif name == RETURN:
                splices.append((header.closing + 1, header.closing + 1, f" -> {written}"))
            else:
                end = span(parameters[name])[1]
                equal = re.match(r"( *= *(?=\S))?", text[end:])
                assert equal is not None
                splices.append((end, end + equal.end(), f": {written}{' = ' * bool(equal[0])}"))
            # The items of a tuple may end up on lines of their own.
            added += [written, *re.findall(r"\w+\[[\w.]+, [^]]*\]", written)]
            needed |= {each for each in used if each.line is None}
        new = wrapped(_spliced(text, splices), added, self._width, self._step(node))
        return None if new is None else narrowed(start, old, new.split("\n"))

    def _refined(
        self,
        text: str,
        annotation: ast.expr,
        span: Callable[[ast.expr], tuple[int, int]],
        slots: Sequence[Slot],
        used: set[Import],
    ) -> str:
        """The annotation on one line, with the names replaced that the slots count off."""
        names, (start, end) = list(names_of(annotation)), span(annotation)
        splices = []
        for slot in slots:
            first, last = span(name := names[slot.leaf or 0])
            written = self._spelling.text(slot.form, used, ast.unparse(name))
            splices.append((first - start, last - start, written))
        joined = re.sub(r"(?<=\[)\s*\n\s*|,?\s*\n\s*(?=\])", "", _spliced(text[start:end], splices))
        return re.sub(r"\s*\n\s*", " ", joined)

    def _step(self, node: Def) -> str:
        """One level of this file's indent."""
        body = self.lines[node.body[0].lineno - 1]
        return body[node.col_offset : len(body) - len(body.lstrip())] or "    "


def _offset(lines: Sequence[str], row: int, column: int | None) -> int:
    """`ast` counts a line's bytes."""
    return sum(len(line) + 1 for line in lines[:row]) + len(lines[row].encode()[:column].decode())


def _spliced(text: str, splices: Iterable[Splice]) -> str:
    for start, end, new in sorted(splices, reverse=True):
        text = text[:start] + new + text[end:]
    return text
