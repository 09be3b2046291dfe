"""Which functions TorchScript may compile. It refuses every annotation that states a shape."""

import ast
import re
from collections.abc import Iterable, Iterator
from typing import TypeVar

from gradtyped.checker.source.bindings import imported_name
from gradtyped.checker.uses.units import Def

_COMPILES = re.compile(
    r"\b(jit\.(script\w*|export|interface)|^script(_method|_if_tracing)?|to_torchscript)$"
)
# A file without any of these words starts no compilation.
SIGNS = ("jit.script", "jit import", "jit.export", "to_torchscript", "ScriptModule")
Definition = Def | ast.ClassDef
T = TypeVar("T")


class Scripted:
    """Goes by names and not by values, so it errs towards too many.

    `related` are the annotated files and those that import them; `others` may name them in passing.
    """

    def __init__(self, related: Iterable[ast.Module], others: Iterable[ast.Module]) -> None:
        self._related = list(related)
        self._definitions = {tree: _definitions(tree) for tree in (*self._related, *others)}
        self._imports = {tree: _imports(tree) for tree in self._definitions}
        self._reached: set[ast.AST] = set()
        pending = [root for tree in self._definitions for root in self._roots(tree)]
        while pending:
            tree, node = pending.pop()
            if node not in self._reached:
                self._reached |= {node, *_all(node, ast.FunctionDef)}
                pending += self._named_in(tree, node)

    def __contains__(self, node: Def) -> bool:
        return node in self._reached

    def _roots(self, tree: ast.Module) -> Iterator[tuple[ast.Module, Definition]]:
        for node in ast.walk(tree):
            if isinstance(node, Definition) and _is_marked(node):
                yield tree, node
            elif isinstance(node, ast.Call) and _compiles(node.func):
                is_method = ast.unparse(node.func).endswith("to_torchscript")
                for given in [node.func] if is_method else [*node.args, *node.keywords][:1]:
                    yield from self._origins(tree, given) or self._any_model(tree)

    def _origins(self, tree: ast.Module, given: ast.AST) -> list[tuple[ast.Module, Definition]]:
        """The definitions that an expression names, also through the file's variables."""
        assignments = _all(tree, ast.Assign)
        found, pending, met = [], [given], {"self"}
        while pending:
            found += self._named_in(tree, node := pending.pop())
            names = _words(node) - met
            met |= names
            pending += [a.value for a in assignments if any(names & _words(t) for t in a.targets)]
        return found

    def _any_model(self, user: ast.Module) -> Iterator[tuple[ast.Module, Definition]]:
        for tree in self._related if user in self._related else ():
            for node in _all(tree, ast.ClassDef):
                if any(getattr(member, "name", "") == "forward" for member in node.body):
                    yield tree, node

    def _named_in(self, tree: ast.Module, node: ast.AST) -> list[tuple[ast.Module, Definition]]:
        """A name that the file does not define is looked for in all the others."""
        own, imports = self._definitions[tree], self._imports[tree]
        names = {part.id for part in _all(node, ast.Name)}
        foreign = {imports.get(name, name) for name in names - own.keys()}
        foreign = foreign if "*" in imports else foreign & {*imports.values()}
        for part in _all(node, ast.Attribute):
            if (root := ast.unparse(part).partition(".")[0]) in imports and root not in _TORCH:
                foreign.add(part.attr)
        found = [(tree, definition) for name in names for definition in own.get(name, ())]
        for other, table in self._definitions.items():
            found += [(other, d) for name in foreign for d in table.get(name, ()) if other != tree]
        return found


_TORCH = frozenset({"torch", "nn", "F"})


def _definitions(tree: ast.Module) -> dict[str, list[Definition]]:
    methods = {member for node in _all(tree, ast.ClassDef) for member in node.body}
    found: dict[str, list[Definition]] = {}
    for node in ast.walk(tree):
        if isinstance(node, Definition) and node not in methods:
            found.setdefault(node.name, []).append(node)
    return found


def _imports(tree: ast.Module) -> dict[str, str]:
    return {imported_name(alias): alias.name for alias in _all(tree, ast.alias)}


def _is_marked(node: Definition) -> bool:
    """A class with one compiled method is compiled whole."""
    if any(map(_compiles, node.decorator_list)):
        return True
    if not isinstance(node, ast.ClassDef):
        return False
    is_script_module = any(ast.unparse(base).endswith("ScriptModule") for base in node.bases)
    return is_script_module or any(_is_marked(m) for m in node.body if isinstance(m, Def))


def _compiles(callee: ast.expr) -> bool:
    is_name = isinstance(callee, ast.Name | ast.Attribute)
    return is_name and bool(_COMPILES.search(ast.unparse(callee)))


def _words(node: ast.AST) -> set[str]:
    return {p.id for p in _all(node, ast.Name)} | {p.attr for p in _all(node, ast.Attribute)}


def _all(node: ast.AST, kind: type[T]) -> list[T]:
    return [part for part in ast.walk(node) if isinstance(part, kind)]
