"""What the names in a project's files stand for. It goes by spelling, and errs towards too many."""

import ast
import builtins
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from gradtyped.checker.project.errors import Unreadable
from gradtyped.checker.project.file import File
from gradtyped.checker.project.project import Project
from gradtyped.checker.source.bindings import imported_name
from gradtyped.checker.uses.units import Def

Definition = Def | ast.ClassDef
Reference = ast.Name | ast.Attribute


class Source:
    """One file. Its scopes are not told apart."""

    def __init__(self, file: File) -> None:
        self.file = file
        self.parents: dict[ast.AST, ast.AST] = {}
        self.imports: dict[str, str] = {}
        self.stars: list[str] = []
        # The definitions of each name, other than methods, and the values assigned to it.
        self.bound: dict[str, list[ast.AST]] = {}
        # Parameters, loop variables and the like.
        self.given: set[str] = set()
        # Each dotted name as a whole.
        self.references: list[Reference] = []
        self.definitions: list[Definition] = []
        pending: list[ast.AST] = [file.tree]
        for node in pending:
            self._add(node, self.parents.get(node))
            for child in ast.iter_child_nodes(node):
                self.parents[child] = node
                pending.append(child)

    def _add(self, node: ast.AST, parent: ast.AST | None) -> None:
        if isinstance(node, Reference):
            if isinstance(node.ctx, ast.Load):
                self.references += [] if isinstance(parent, ast.Attribute) else [node]
            elif value := isinstance(parent, ast.Assign | ast.AnnAssign) and parent.value:
                self.bound.setdefault(root_of(node), []).append(value)
            else:
                self.given.add(root_of(node))
        elif isinstance(node, Definition):
            self.definitions.append(node)
            if not (isinstance(parent, ast.ClassDef) and isinstance(node, Def)):
                self.bound.setdefault(node.name, []).append(node)
        elif isinstance(node, ast.arg):
            self.given.add(node.arg)
        elif isinstance(node, ast.Import):
            for alias in node.names:
                name = imported_name(alias)
                self.imports.setdefault(name, alias.name if alias.asname else name)
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            self.stars += [module] * (node.names[0].name == "*")
            for alias in node.names:
                self.imports.setdefault(imported_name(alias), f"{module}.{alias.name}")

    def path(self, node: ast.AST) -> str:
        """The dotted path of a name, with its import spelt out. A call stands for its callee."""
        if isinstance(node, ast.Attribute):
            return f"{self.path(node.value)}.{node.attr}"
        if isinstance(node, ast.Call | ast.Subscript):
            return self.path(node.func if isinstance(node, ast.Call) else node.value)
        return self.imports.get(node.id, node.id) if isinstance(node, ast.Name) else "?"

    def top_level(self, name: str) -> list[ast.AST]:
        return self.bound.get(name, []) if name in self.file.module.bindings.by_name else []

    def place(self, node: ast.expr | ast.stmt) -> str:
        return f"{self.file.place(node.lineno)} of {self.file.path}"

    @cached_property
    def tables(self) -> set[str]:
        """The module's variables that other code may fill, as a registry is."""
        bindings, edited = self.file.module.bindings, self.file.module.index.edited_names
        return {
            name
            for name in bindings.by_name
            for value in self.bound.get(name, ())
            if isinstance(value, ast.expr)
            and (name in edited or ast.unparse(value).endswith(("{}", "[]", "ict()", "list()")))
        }


class Found(NamedTuple):
    source: Source
    node: ast.AST


class Sources:
    """The files of the project around `files`, each read when it is first needed."""

    def __init__(self, project: Project, files: Iterable[File]) -> None:
        self._project = project
        self._read = {project.resolver.absolute(file.path): Source(file) for file in files}
        self.first = list(self._read.values())
        self._searches = {source.file.search for source in self.first}
        self._holding: dict[str, set[Path]] = {}

    def holding(self, words: Iterable[str]) -> list[Source]:
        paths = set()
        for word in words:
            if word not in self._holding:
                holders = (self._project.resolver.files_holding(s, word) for s in self._searches)
                self._holding[word] = {path for each in holders for _, path in each}
            paths |= self._holding[word]
        return list(self.at(sorted(paths)))

    def at(self, paths: Iterable[Path]) -> Iterator[Source]:
        for path in map(self._project.resolver.absolute, paths):
            with suppress(Unreadable):
                if path not in self._read:
                    self._read[path] = Source(self._project.open(self._project.shown(path)))
                yield self._read[path]

    def library(self, source: Source, node: ast.AST) -> str | None:
        """The package outside the project that a name is from, or that made its value."""
        root = root_of(node)
        if root in source.imports:
            top = source.imports[root].partition(".")[0]
            found = self._project.resolver.imports(source.file.search)(top) if top else None
            is_own = found and not found.installed and source.file.search.top in found.path.parents
            return top if top and not is_own else None
        values = (value for value in source.bound.get(root, ()) if isinstance(value, ast.expr))
        made = next((value for value in values if root_of(value) in source.imports), None)
        if made is not None:
            return self.library(source, made)
        is_builtin = root not in source.bound and hasattr(builtins, root)
        return "builtins" if is_builtin and root not in source.given else None

    def meanings(self, source: Source, node: ast.AST) -> list[Found]:
        """The project's definitions and values that a dotted name may stand for."""
        root = root_of(node)
        found = [Found(source, each) for each in source.bound.get(root, ())]
        is_starred = source.stars and not found and root not in source.given
        if (root in source.imports or is_starred) and self.library(source, node) is None:
            for name in source.path(node).split(".")[-2:]:
                others = self.holding([f"def {name}", f"class {name}", f"\n{name} ", f"\n{name}:"])
                found += [Found(s, each) for s in others for each in s.top_level(name)]
        return found


def root_of(node: ast.AST) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""
