"""A `gt.check` where a file is read, for what no signature can say: what the file holds.

It raises if the file ever holds something else. So it goes only where the code names the file, and
leaves the number of rows open.
"""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence

import libcst as cst
from libcst.metadata import PositionProvider

from gradtyped.checker.annotating.editing import parsed
from gradtyped.checker.annotating.imports import with_imports
from gradtyped.checker.annotating.spelling import Spelling
from gradtyped.checker.insight.signatures import forms
from gradtyped.checker.insight.signatures.forms import ArrayForm, Group
from gradtyped.checker.insight.signatures.seen import SeenLoad
from gradtyped.checker.insight.signatures.sharing import Names
from gradtyped.checker.insight.signatures.slots import Slot
from gradtyped.checker.insight.signatures.suggestions import Suggestion
from gradtyped.checker.judging.short_batches import ROWS
from gradtyped.checker.source.module import Module

_READER = re.compile(r"(np|numpy)\.(load|loadtxt|genfromtxt)|torch\.load")
_FILE_NAME = re.compile(r"\.[A-Za-z]\w{0,7}$")


def loads_in(tree: ast.Module) -> list[ast.expr]:
    """Each read of a named file, with the constant key that picks an array from it."""
    found: list[ast.expr] = []
    pending: list[ast.AST] = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.expr) and _file_name(node) is not None:
            found.append(node)
        elif not (isinstance(node, ast.JoinedStr) or _is_a_check(node)):
            pending += ast.iter_child_nodes(node)
    return sorted(found, key=lambda node: (node.lineno, node.col_offset))


def suggest(module: Module, seen: dict[int, list[SeenLoad]]) -> Iterator[Suggestion]:
    for position, node in enumerate(loads_in(module.tree) if seen else ()):
        loads = seen.get(position) or [SeenLoad(None, False)]
        lengths = {len(getattr(load.value, "parts", ())) for load in loads}
        form = forms.of_seen([*enumerate(load.value for load in loads)], lengths)
        parts = form.parts if isinstance(form, Group) and form.kind == "tuple" else (form,)
        arrays = [part for part in parts if isinstance(part, ArrayForm) and len(part.ranks) == 1]
        if len(arrays) == len(parts) > 0:
            # Many files, all of one shape, each hold one sample.
            has_rows = not (_is_computed(node) and any(load.is_one_of_many for load in loads))
            _word(arrays, has_rows)
            yield Suggestion(position, [Slot("", form)], Names(module.path, node.lineno))


def _word(arrays: Sequence[ArrayForm], has_rows: bool) -> None:
    for array in arrays:
        columns = [{*sizes} for sizes in zip(*(shape for _, shape in array.seen), strict=True)]
        array.words = [str(min(sizes)) if len(sizes) == 1 else "_" for sizes in columns]
        if has_rows and columns:  # Nothing says that the other arrays have as many.
            array.words[0] = ROWS if array is arrays[0] else "_"


class LoadEditor:
    """Raises `Uneditable`."""

    def __init__(self, text: str, tree: ast.Module) -> None:
        parsed(text)
        self._text, self._tree = text, tree
        self._loads = loads_in(tree)

    def edited(self, suggestions: Iterable[Suggestion]) -> str:
        chosen = sorted(suggestions, key=lambda suggestion: -suggestion.position)
        if not chosen:
            return self._text
        first = self._loads[chosen[-1].position].lineno
        spelling, lines = Spelling(self._tree, first), self._text.encode().split(b"\n")
        for suggestion in chosen:
            node, type = self._loads[suggestion.position], spelling.text(suggestion.slots[0].form)
            for line, column, text in (
                (node.end_lineno or 0, node.end_col_offset, f", {type})"),
                (node.lineno, node.col_offset, f"{spelling.check()}("),
            ):
                old = lines[line - 1]
                lines[line - 1] = old[:column] + text.encode() + old[column:]
        module = cst.parse_module(b"\n".join(lines).decode())
        return with_imports(module, spelling.needed, _statements_before(module, first)).code


def _statements_before(module: cst.Module, line: int) -> int:
    places = cst.MetadataWrapper(module, unsafe_skip_copy=True).resolve(PositionProvider)
    return sum(places[statement].end.line < line for statement in module.body)


def _file_name(node: ast.expr) -> ast.Constant | None:
    """The text that ends the path."""
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
        node = node.value
    if not (isinstance(node, ast.Call) and node.args and _READER.fullmatch(ast.unparse(node.func))):
        return None
    last = node.args[0]
    while not isinstance(last, ast.Constant):
        parts = getattr(last, "values", None) or getattr(last, "args", None)
        if not (parts or isinstance(last, ast.BinOp)):
            return None
        last = last.right if isinstance(last, ast.BinOp) else (parts or [])[-1]
    return last if _FILE_NAME.search(str(last.value)) and isinstance(last.value, str) else None


def _is_computed(node: ast.expr) -> bool:
    """Whether only the file's suffix is written out, as in `f"{folder}/{index}.npy"`."""
    name = _file_name(node)
    return name is not None and str(name.value)[0] in "._-" and "/" not in str(name.value)


def _is_a_check(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in (
        "check",
        "unchecked",
    )
