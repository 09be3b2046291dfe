"""Adding imports that only type checkers see, where a sorter of imports would put them."""

import ast
import itertools
import sys
from collections.abc import Collection, Iterator, Sequence

from gradtyped.checker.annotating.edits import Edit
from gradtyped.checker.annotating.spelling import NEVER, Import, extendable, is_static_block

_IMPORTS = ast.Import | ast.ImportFrom
_FLAG = "TYPE_CHECKING"


def import_edits(
    tree: ast.Module, lines: Sequence[str], needed: Collection[Import], step: str, width: int
) -> list[Edit]:
    """`step` is one level of indent."""
    adder = _Adder(tree, lines, step, width)
    edits = []
    if plain := [each.name or "" for each in needed if each.since != NEVER]:
        edits += adder.into(tree.body, "jaxtyping", plain)
    static: dict[str, list[str]] = {}
    for module, name, since, _ in sorted(needed, key=lambda each: bool(each.name)):
        if since == NEVER:
            static.setdefault(module, []).extend([name] if name else [])
    return edits + (adder.static(static) if static else [])


class _Adder:
    def __init__(self, tree: ast.Module, lines: Sequence[str], step: str, width: int) -> None:
        self._tree, self._lines, self._step, self._width = tree, lines, step, width

    def static(self, names: dict[str, list[str]]) -> list[Edit]:
        """Under `if TYPE_CHECKING:`. No names stand for the module itself."""
        modules = sorted(names, key=lambda module: _key(module, bool(names[module])))
        for block in self._tree.body:
            if (
                isinstance(block, ast.If)
                and is_static_block(block)
                and self._is_alone(block.body[0])
            ):
                return [edit for m in modules for edit in self.into(block.body, m, names[m])]
        at, is_after_imports = self._end_of_imports()
        from_typing = [_FLAG, *names.pop("typing", ())]
        block_lines = [
            line for m in modules if m in names for line in self._new(m, names[m], self._step)
        ]
        added = ["", f"if {_FLAG}:", *block_lines] if block_lines else []
        if is_after_imports:
            edits = self.into([n for n in self._tree.body if n.lineno <= at], "typing", from_typing)
        else:
            edits, added = [], [""] * bool(at) + self._new("typing", from_typing, "") + added
        return [*edits, Edit(at, at, added + self._gap(at) if added else [])]

    def into(self, body: list[ast.stmt], module: str, names: list[str]) -> list[Edit]:
        """Among the statements of a block."""
        indent = self._lines[body[0].lineno - 1][: body[0].col_offset]
        if names and (node := extendable(body, module)):
            old, end = [ast.unparse(alias) for alias in node.names], node.end_lineno or 0
            new = [name for name in names if name not in old]
            if "#" not in "".join(self._lines[node.lineno - 1 : end]) or not new:
                lines = self._new(module, old + new, indent, is_split=end > node.lineno)
                return [Edit(node.lineno - 1, end, lines)] if new else []
        lines, key = self._new(module, names, indent), _key(module, bool(names))
        first = list(self._sortable(body))
        kin = [node for node in first if _key_of(node)[0] == key[0]]
        if earlier := [node for node in kin if _key_of(node) <= key and self._ends_a_line(node)]:
            return [Edit(at := earlier[-1].end_lineno or 0, at, lines)]
        if later := kin or [node for node in first if _key_of(node) > key]:
            return [Edit(at := self._top_of(later[0]), at, lines + [""] * (not kin))]
        at = (first or body)[-1].end_lineno or 0
        return [Edit(at, at, ["", *lines])]

    def _sortable(self, body: list[ast.stmt]) -> Iterator[ast.Import | ast.ImportFrom]:
        """The first run of imports."""
        rest = itertools.dropwhile(lambda node: not isinstance(node, _IMPORTS), body)
        for node in rest:
            if not isinstance(node, _IMPORTS):
                return
            if self._is_alone(node):
                yield node

    def _new(self, module: str, names: list[str], indent: str, is_split: bool = False) -> list[str]:
        if not names:
            return [f"{indent}import {module}"]
        start, names = f"{indent}from {module} import ", sorted(names, key=_order)
        if not is_split and len(line := start + ", ".join(names)) <= self._width:
            return [line]
        return [f"{start}(", *(f"{indent}{self._step}{name}," for name in names), f"{indent})"]

    def _end_of_imports(self) -> tuple[int, bool]:
        """The line after the imports above all definitions, and whether there are any."""
        body = self._tree.body
        head = list(itertools.takewhile(lambda n: not any(map(_is_definition, ast.walk(n))), body))
        if imports := [n for n in head if isinstance(n, _IMPORTS) and self._ends_a_line(n)]:
            return imports[-1].end_lineno or 0, True
        if ast.get_docstring(self._tree) is not None and self._ends_a_line(body[0]):
            return body[0].end_lineno or 0, False
        above = range(self._top_of(body[0]), 0, -1)
        return next((at for at in above if self._lines[at - 1].strip()), 0), False

    def _top_of(self, node: ast.stmt) -> int:
        """Comments right above a statement go with it, unless they open the file."""
        own = at = min(n.lineno for n in (node, *getattr(node, "decorator_list", ()))) - 1
        while at and self._lines[at - 1].lstrip().startswith("#"):
            at -= 1
        return at or own

    def _gap(self, at: int) -> list[str]:
        """The blank lines that are missing before the next statement."""
        following = next((node for node in self._tree.body if node.lineno > at), None)
        blank = sum(1 for _ in itertools.takewhile(lambda s: not s.strip(), self._lines[at:]))
        return [""] * (1 + _is_definition(following) - blank) if following else []

    def _is_alone(self, node: ast.stmt) -> bool:
        return not self._lines[node.lineno - 1].encode()[: node.col_offset].strip()

    def _ends_a_line(self, node: ast.stmt) -> bool:
        rest = self._lines[(node.end_lineno or 0) - 1].encode()[node.end_col_offset :]
        return rest.strip(b" \t;")[:1] in (b"", b"#")


def _is_definition(node: ast.AST | None) -> bool:
    return isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef)


def _key(module: str, has_names: bool) -> tuple[int, bool, str]:
    """Its section, and its place in that."""
    top = module.partition(".")[0]
    section = 0 if top == "__future__" else 1 if top in sys.stdlib_module_names else 2 if top else 3
    return section, has_names, module.lower()


def _key_of(node: ast.Import | ast.ImportFrom) -> tuple[int, bool, str]:
    if isinstance(node, ast.Import):
        return _key(node.names[0].name, False)
    return _key("." * node.level + (node.module or ""), True)


def _order(name: str) -> tuple[bool, bool, str]:
    """Constants, then classes, then the rest."""
    return not (name.isupper() and len(name) > 1), not name[0].isupper(), name.lower()
