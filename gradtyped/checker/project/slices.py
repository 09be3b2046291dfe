"""Digests of the code that a variable's value comes from, which tell when a record is out of date.

Names are followed by their spelling, across all the given files. So a digest may cover more code
than matters. Annotations, docstrings, comments and layout are no part of it.
"""

from __future__ import annotations

import ast
import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
_IGNORED = ("annotation", "returns", "type_comment", "type_params", "kind", "ctx")
_CALLED_AS_AN_OBJECT = ("forward", "__call__")


class Variable(NamedTuple):
    """One place where a name is bound. `scope` is a function's dotted name, or empty."""

    scope: str
    name: str
    node: ast.Name | ast.arg
    piece: Piece


@dataclass(eq=False)
class Scope:
    node: ast.AST
    parent: Scope | None
    name: str = ""
    bound: dict[str, list[Piece]] = field(default_factory=lambda: defaultdict(list))


@dataclass(eq=False)
class Piece:
    """A statement, or a part of one. Bindings after `last_line` cannot reach it."""

    scope: Scope
    nodes: Sequence[ast.AST]
    guard: Piece | None = None
    last_line: float = float("inf")
    line: int = 0

    @cached_property
    def parts(self) -> list[ast.AST]:
        return [part for node in self.nodes for part in _walk(node)]

    @cached_property
    def digest(self) -> int:
        return int(digest_of(self.nodes), 16)

    @cached_property
    def names(self) -> set[str]:
        names = {part.id for part in self.parts if isinstance(part, ast.Name)}
        if not isinstance(self.nodes[0], _DEFINITIONS):
            return names
        return names - {_bound_name(part) for part in self.parts}


class Slices:
    def __init__(self, trees: Sequence[ast.Module]) -> None:
        self._attributes: dict[str, list[Piece]] = defaultdict(list)
        self._arguments: dict[str, list[Piece]] = defaultdict(list)
        self._edges: dict[Piece, set[Piece]] = {}
        self._digests: dict[Piece, str] = {}
        self._tops = [Scope(tree, None) for tree in trees]
        self._statements: list[Piece] = []
        self.variables: list[list[Variable]] = []
        for top, tree in zip(self._tops, trees, strict=True):
            self.variables.append([])
            self._read(tree.body, top, None, 0)

    def digest(self, variable: Variable) -> str:
        if variable.piece not in self._digests:
            self._digests[variable.piece] = self._digest(variable)
        return self._digests[variable.piece]

    def _digest(self, variable: Variable) -> str:
        found, pending = {variable.piece}, [variable.piece]
        while pending:
            piece = pending.pop()
            if piece not in self._edges:
                self._edges[piece] = {*self._sources(piece)}
            new = self._edges[piece] - found
            found |= new
            pending += new
        # Its own statement counts twice, so that two which need each other differ.
        return f"{(variable.piece.digest + sum(piece.digest for piece in found)) % 16**12:012x}"

    def _read(self, body: Iterable[ast.AST], scope: Scope, guard: Piece | None, end: int) -> None:
        """`end` is the last line of the loop around them."""
        for node in body:
            line = getattr(node, "lineno", 0)
            if isinstance(node, _DEFINITIONS):
                self._define(node, Piece(scope, [node], guard))
            elif isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    name = alias.asname or alias.name.partition(".")[0]
                    origin = ast.Constant(getattr(node, "module", None))
                    scope.bound[name].append(Piece(scope, [alias, origin]))
            else:
                inner = [part for block in _BLOCKS for part in getattr(node, block, ())]
                head = [part for part in ast.iter_child_nodes(node) if part not in inner]
                is_loop = isinstance(node, ast.For | ast.AsyncFor | ast.While)
                nodes = (head or [ast.Pass()]) if inner else [node]
                piece = Piece(scope, nodes, guard, end or line, line)
                self._note(piece)
                self._read(inner, scope, piece, end or getattr(node, "end_lineno", 0) * is_loop)

    def _define(
        self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, piece: Piece
    ) -> None:
        outer = piece.scope
        outer.bound[node.name].append(piece)
        if isinstance(outer.node, ast.ClassDef):
            self._attributes[node.name].append(piece)
        scope = Scope(node, outer, f"{outer.name}.{node.name}".lstrip("."))
        for parameter in ast.walk(node.args) if not isinstance(node, ast.ClassDef) else ():
            if isinstance(parameter, ast.arg) and not isinstance(node, ast.ClassDef):
                given = Piece(scope, [parameter, node.args, *node.decorator_list], last_line=-1)
                scope.bound[parameter.arg].append(given)
                self.variables[-1].append(Variable(scope.name, parameter.arg, parameter, given))
        self._read(node.body, scope, None, 0)

    def _note(self, piece: Piece) -> None:
        scope, changed = piece.scope, set[str]()
        self._statements.append(piece)
        for part in piece.parts:
            is_stored = isinstance(getattr(part, "ctx", None), ast.Store)
            if isinstance(part, ast.Name) and is_stored:
                changed.add(part.id)
                self.variables[-1].append(Variable(scope.name, part.id, part, piece))
                if isinstance(scope.node, ast.ClassDef):
                    self._attributes[part.id].append(piece)
            elif is_stored or (isinstance(part, ast.Expr) and isinstance(part.value, ast.Call)):
                # `table[key] = x` and `rows.append(x)` change what they are done to.
                target = part if is_stored else getattr(part.value.func, "value", None)  # type: ignore[attr-defined]
                while isinstance(target, ast.Subscript):
                    target = target.value
                if isinstance(target, ast.Attribute):
                    self._attributes[target.attr].append(piece)
                elif isinstance(target, ast.Name):
                    changed.add(target.id)
            elif isinstance(part, ast.Call) and (given := [*part.args, *part.keywords]):
                arguments = Piece(scope, given, piece.guard, piece.last_line, piece.line)
                self._arguments[_last_name(part.func)].append(arguments)
        for name in changed - {"self"}:
            scope.bound[name].append(piece)

    def _sources(self, piece: Piece) -> Iterator[Piece]:
        first = piece.nodes[0]
        yield from filter(None, [piece.guard])
        if isinstance(first, ast.arg) and first.arg not in ("self", "cls"):
            yield from (
                given for name in self._callees(piece.scope) for given in self._arguments[name]
            )
        if isinstance(first, ast.alias):
            yield from self._anywhere(first.name)
        for name in piece.names:
            yield from self._bindings(piece, name)
        for part in piece.parts:
            if isinstance(part, ast.Attribute):
                yield from self._attributes[part.attr]
                owners = self._bindings(piece, _last_name(part.value))
                if any(isinstance(owner.nodes[0], ast.alias) for owner in owners):
                    yield from self._anywhere(part.attr)

    def _callees(self, function: Scope) -> set[str]:
        """The names under which it is called."""
        name, owner = _last_name(function.node), function.parent and function.parent.node
        if not isinstance(owner, ast.ClassDef) or name not in ("__init__", *_CALLED_AS_AN_OBJECT):
            return {name}
        if name == "__init__":
            return {name, owner.name}
        builders = (piece for piece in self._statements if owner.name in piece.names)
        stored = (p for piece in builders for p in piece.parts if _is_stored(p))
        return {name, *map(_last_name, stored)}

    def _bindings(self, piece: Piece, name: str) -> list[Piece]:
        scope: Scope | None = piece.scope
        while scope is not None and name not in scope.bound:
            scope = scope.parent
        if scope is None:
            return self._anywhere(name) if "*" in self._top_of(piece).bound else []
        is_own = scope is piece.scope
        return [each for each in scope.bound[name] if not is_own or each.line <= piece.last_line]

    def _top_of(self, piece: Piece) -> Scope:
        scope = piece.scope
        while scope.parent is not None:
            scope = scope.parent
        return scope

    def _anywhere(self, name: str) -> list[Piece]:
        pieces = (piece for top in self._tops for piece in top.bound.get(name, ()))
        return [piece for piece in pieces if not isinstance(piece.nodes[0], ast.alias)]


def digest_of(nodes: Iterable[ast.AST]) -> str:
    """The same in each version of Python, which `ast.dump` is not."""
    words = [
        (type(part).__name__, [*map(_plain, (value for _, value in _fields(part)))])
        for node in nodes
        for part in _walk(node)
    ]
    return hashlib.sha256(ascii(words).encode()).hexdigest()[:12]


def _plain(value: object) -> object:
    """A field without the nodes in it."""
    if isinstance(value, list):
        return [*map(_plain, value)]
    return 0 if isinstance(value, ast.AST) else value


def _fields(node: ast.AST) -> Iterator[tuple[str, object]]:
    for name, value in ast.iter_fields(node):
        if (
            name == "body"
            and isinstance(node, _DEFINITIONS)
            and ast.get_docstring(node) is not None
        ):
            value = value[1:]
        if name not in _IGNORED:
            yield name, value


def _walk(node: ast.AST) -> Iterator[ast.AST]:
    pending = [node]
    while pending:
        yield (part := pending.pop())
        for _, value in _fields(part):
            pending += (
                x for x in (value if isinstance(value, list) else [value]) if isinstance(x, ast.AST)
            )


def _is_stored(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


def _bound_name(node: ast.AST) -> str:
    is_local = isinstance(node, ast.Name) and _is_stored(node)
    return node.arg if isinstance(node, ast.arg) else _last_name(node) if is_local else ""


def _last_name(node: ast.AST) -> str:
    return str(
        getattr(node, "id", None) or getattr(node, "attr", None) or getattr(node, "name", "")
    )
