"""IPython's syntax as Python. What is not followed may still assign to the names in it."""

import ast
import builtins
import keyword
import re
import textwrap
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from gradtyped.checker.project.errors import Unreadable
from gradtyped.checker.source.bindings import stored_names
from gradtyped.checker.source.loader import UNREADABLE

# Cell magics that run the rest of their cell as Python, and keep what it assigns.
_PYTHON_CELLS = {"time", "capture", "prun", "debug", "gradtyped"}
# Magics whose text is not run among the notebook's variables.
_APART = re.compile(
    r"!|sx|system|(ba|z)?sh|script|cmd|perl|ruby|python[23]?|pypy|(write)?file|timeit|html|HTML"
    r"|javascript|js|latex|markdown|svg|SVG|pip|uv|conda|mamba|cd|ls|env|matplotlib|(re)?load_ext"
    r"|pinfo2?|pdoc|pdef|psource|whos?"
)
_RESULT_OPTION = re.compile(r"(?:--out|--err|--proc|timeit.* -v)[ =]+(\w+)")
# IPython also takes these without their `%`.
_BARE_MAGICS = "cat|cd|conda|cp|env|load_ext|ls|matplotlib|mkdir|mv|pip|pwd|rm|run|time|timeit"
_TARGETS = r"\(?(?:[\w., :*]|\[[^\]]*\])+\)? *=[ \t]*"
_MAGIC = re.compile(
    rf"(?P<indent>[ \t]*)(?:(?P<targets>{_TARGETS})?(?P<call>[!%].*)"
    rf"|\?|[\w.*]+\?\??[ \t]*$|(?:{_BARE_MAGICS})[ \t]+[^\s=(])"
)
_TIMED = re.compile(rf"^([ \t]*(?:{_TARGETS})?)%?time[ \t]+(?=[^-\s])")
_LOADS_VARIABLES = re.compile(r"[ \t]*%?(run\b|store +-r|rerun\b|c?paste\b|edit\b|pylab\b)")
_PROMPT = re.compile(r"^[ \t]*(>>>|In \[\d*\]:|\.{3,}:?)( |$)")
_IMPORTS = re.compile(r"^[ \t]*(?:from [\w.]+ )?import (.*)", re.M)
_WORD = re.compile(r"(?<![\w.])\w+")
_ASSIGNED = re.compile(
    r"^[ \t]*(?:(?:def|class|for)[ \t]+(\w+)|\(?([\w, ]+?)\)? *(?::[^=\n]+|[-+*/@])?=(?!=))", re.M
)
# Nothing defines this name, so its value is unknown.
_UNKNOWN = "__ipython__"


class Cell(NamedTuple):
    """`python` may be shorter than the cell. A `cause` says why the cell is not checked."""

    python: list[str]
    line: int = 1
    cause: str = ""


class CellReader:
    """Reads the cells of one notebook, in their order."""

    def __init__(self, text: str) -> None:
        self._imported = set(_WORD.findall(" ".join(_IMPORTS.findall(text))))
        self._has_variables = False

    def read(self, lines: list[str], *, is_meant_to_fail: bool) -> Cell:
        try:
            cell = self._read(lines)
        except UNREADABLE as error:
            reason = Unreadable(Path(), error)
            pairs = _ASSIGNED.findall("\n".join(_PROMPT.sub("", line) for line in lines))
            forgetting = _forgetting(_WORD.findall(" ".join(a or b for a, b in pairs)))
            cell = Cell([forgetting], reason.line or 1, f"Python cannot parse it: {reason.cause}")
        if is_meant_to_fail:
            cell = Cell([self._unfollowed(cell.python)])
        self._has_variables |= any(map(_ASSIGNED.match, cell.python))
        return cell

    def _read(self, written: list[str]) -> Cell:
        first = next((line for line in written if line.strip()), "")
        indent = first[: len(first) - len(first.lstrip())]  # IPython takes an indented cell.
        lines = [line.removeprefix(indent) for line in written]
        start = next((n for n, line in enumerate(lines) if line.strip()[:1] not in ("", "#")), 0)
        if not lines[start].startswith("%%"):
            return Cell(self._as_python(lines))
        name, effect = _name_of(lines[start]), self._effect(lines[start])
        body = [""] * (start + 1) + lines[start + 1 :]
        if name in _PYTHON_CELLS:
            cell = self._read(body)
            return cell._replace(python=[f"{effect}; {cell.python[0]}", *cell.python[1:]])
        if _APART.fullmatch(name):
            return Cell([effect])
        try:
            unfollowed = self._unfollowed(self._read(body).python)
        except UNREADABLE:  # It is in another language.
            return Cell([self._effect("\n".join(lines[start:]))])
        return Cell([f"{effect}; {unfollowed}"], start + 1, f"what %%{name} does is not known")

    def _as_python(self, lines: list[str]) -> list[str]:
        """Only a line that Python refuses is taken for a magic: `% n` may go on an expression."""
        while True:
            try:
                _parse(lines)
                return lines
            except SyntaxError as error:
                # An open quote or bracket in a shell line makes Python blame a later line.
                earlier = range(min(error.lineno or 1, len(lines)) - 1, -1, -1)
                if earlier and _PROMPT.match(lines[earlier[0]]):
                    bare = "\n".join(_PROMPT.sub("", line) for line in lines)
                    lines = textwrap.dedent(bare).split("\n")
                    continue
                number = next((n for n in earlier if _MAGIC.match(lines[n])), None)
                if number is None:
                    raise
                self._replace_magic(lines, number)

    def _replace_magic(self, lines: list[str], number: int) -> None:
        if _TIMED.match(lines[number]):
            lines[number] = _TIMED.sub(r"\1", lines[number])
            return
        line, after = lines[number], number + 1
        while line.endswith("\\") and after < len(lines):
            line, lines[after] = f"{line[:-1]} {lines[after]}", ""
            after += 1
        magic = _MAGIC.match(line)
        assert magic is not None
        has_variables = self._has_variables or any(map(_ASSIGNED.match, lines[:number]))
        if has_variables and _LOADS_VARIABLES.match(line):
            effect = f"exec({_UNKNOWN})"  # It may assign to any name.
        else:
            effect = self._effect(magic["call"] or "!")
        lines[number] = f"{magic['indent']}{effect}; {magic['targets'] or ''}{_UNKNOWN}"

    def _effect(self, magic: str) -> str:
        name = _name_of(magic)
        if _APART.fullmatch(name):
            return _forgetting(_RESULT_OPTION.findall(magic) if magic[0] == "%" else ())
        words = _WORD.findall(magic.partition(name)[2])
        return _forgetting(word for word in words if self._is_variable(word))

    def _unfollowed(self, lines: list[str]) -> str:
        """One line that keeps the code's imports, and hands its variables to unknown code."""
        tree = _parse(lines)
        imports = [each for each in tree.body if isinstance(each, ast.Import | ast.ImportFrom)]
        rest = ast.Module([each for each in tree.body if each not in imports], [])
        used = {node.id for node in ast.walk(rest) if isinstance(node, ast.Name)}
        call = f"{_UNKNOWN}({', '.join(sorted(filter(self._is_variable, used)))})"
        in_place = (
            n.value for n in ast.walk(rest) if type(n) is ast.Attribute and n.attr[-1] == "_"
        )
        changed = [*stored_names(rest), *filter(self._is_variable, map(ast.unparse, in_place))]
        return "; ".join([*map(ast.unparse, imports), call, _forgetting(changed)])

    def _is_variable(self, word: str) -> bool:
        return word not in self._imported and not hasattr(builtins, word)


def _name_of(magic: str) -> str:
    name = re.match(r"%*(!|\w*)", magic)
    assert name is not None
    return name[1]


def _parse(lines: list[str]) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse("\n".join(lines))


def _forgetting(names: Iterable[str]) -> str:
    variables = [name for name in names if name.isidentifier() and not keyword.iskeyword(name)]
    return " = ".join([*dict.fromkeys(variables), _UNKNOWN])
