"""An index of the names that a module or class body binds, so each is evaluated on demand."""

import ast
from collections.abc import Iterator
from typing import NamedTuple


class Bindings:
    def __init__(self, body: list[ast.stmt]) -> None:
        self.by_name: dict[str, list[ast.stmt]] = {}
        self.annotated: dict[str, ast.AnnAssign] = {}
        self.star_imports: list[ast.ImportFrom] = []
        self._agreeing_imports: dict[str, bool] = {}
        self._add_all(body)

    def only(self, name: str) -> ast.stmt | None:
        """The statement that gives the name its value, or None unless there is just one."""
        found = self.by_name.get(name, ())
        if found and all(isinstance(statement, ast.Import | ast.ImportFrom) for statement in found):
            if name not in self._agreeing_imports:
                self._agreeing_imports[name] = len({_source(s, name) for s in found}) == 1
            return found[0] if self._agreeing_imports[name] else None
        return found[0] if len(found) == 1 else None

    def _add_all(self, body: list[ast.stmt]) -> None:
        for statement in body:
            self._add(statement)

    def _add(self, statement: ast.stmt) -> None:
        match statement:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                if not any(map(_is_secondary, statement.decorator_list)):
                    self._bind(statement.name, statement)
            case ast.ImportFrom(names=[ast.alias(name="*")]):
                self.star_imports.append(statement)
            case ast.Import() | ast.ImportFrom():
                for alias in statement.names:
                    self._bind(imported_name(alias), statement)
            case ast.AnnAssign(target=ast.Name(id=name)):
                self.annotated[name] = statement
                if statement.value is not None:
                    self._bind(name, statement)
            case ast.If(test) if _holds_for_type_checkers(test):
                self._add_preferred(statement.body, statement.orelse)
            case ast.If():
                self._add_all(statement.body + statement.orelse)
            case ast.Try(orelse=[ast.ImportFrom(), *_]):  # As libraries guard what is optional.
                fallbacks = [s for handler in statement.handlers for s in handler.body]
                self._add_preferred(statement.body + statement.orelse, fallbacks)
                self._add_all(statement.finalbody)
            case ast.Try() if any(
                isinstance(s, ast.Import | ast.ImportFrom) for s in statement.body
            ):
                imports: list[ast.stmt] = [
                    s for s in statement.body if isinstance(s, ast.Import | ast.ImportFrom)
                ]
                fallbacks = [s for handler in statement.handlers for s in handler.body]
                self._add_preferred(imports, fallbacks)
                others = [s for s in statement.body if s not in imports]
                self._add_all(others + statement.orelse + statement.finalbody)
            case ast.Assign(targets=[ast.Name(id=name)]):
                self._bind(name, statement)
            case ast.Expr():
                pass
            case _:
                for name in set(stored_names(statement)):
                    self._bind(name, statement)

    def _add_preferred(self, preferred: list[ast.stmt], fallback: list[ast.stmt]) -> None:
        self._add_all(preferred)
        settled = Bindings(preferred).by_name if fallback else {}
        for name, statements in Bindings(fallback).by_name.items():
            if name not in settled:
                self.by_name.setdefault(name, []).extend(statements)

    def _bind(self, name: str, statement: ast.stmt) -> None:
        self.by_name.setdefault(name, []).append(statement)


class Exports(NamedTuple):
    """What `import *` takes from a module with `__all__`. One that is computed may take more."""

    names: frozenset[str]
    is_complete: bool


def listed_exports(tree: ast.Module) -> Exports | None:
    spelt = (getattr(n, "id" if type(n) is ast.Name else "name", "") for n in ast.walk(tree))
    mentions = sum(name == "__all__" for name in spelt)
    if not mentions:
        return None
    lists: list[list[ast.expr]] = []
    for statement in tree.body:
        match statement:
            case ast.Assign(
                [ast.Name("__all__")], ast.List(items) | ast.Tuple(items)
            ) | ast.AnnAssign(ast.Name("__all__"), _, ast.List(items) | ast.Tuple(items)):
                mentions, lists = mentions - len(lists), [items]
            case ast.AugAssign(ast.Name("__all__"), ast.Add(), ast.List(items) | ast.Tuple(items)):
                lists.append(items)
    written = [item for items in lists for item in items]
    names = [str(item.value) for item in written if isinstance(item, ast.Constant)]
    is_complete = bool(lists) and mentions == len(lists) and len(names) == len(written)
    return Exports(frozenset(names), is_complete)


def imported_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def stored_names(root: ast.AST) -> Iterator[str]:
    """Every name that is bound anywhere under a node."""
    for node in ast.walk(root):
        match node:
            case ast.Name(id=name, ctx=ast.Store() | ast.Del()) | ast.arg(arg=name):
                yield name
            case ast.alias():
                yield imported_name(node)
            case (
                ast.FunctionDef(name=name)
                | ast.AsyncFunctionDef(name=name)
                | ast.ClassDef(name=name)
                | ast.ExceptHandler(name=str(name))
                | ast.MatchAs(name=str(name))
                | ast.MatchStar(name=str(name))
                | ast.MatchMapping(rest=str(name))
            ):
                yield name


def _holds_for_type_checkers(test: ast.expr) -> bool:
    if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.Or):
        return any(map(_holds_for_type_checkers, test.values))
    return getattr(test, "id", getattr(test, "attr", None)) == "TYPE_CHECKING"


def _source(statement: ast.stmt, name: str) -> object:
    """What an import binds the name to. `import a.b` and `import a.c` both bind `a`."""
    assert isinstance(statement, ast.Import | ast.ImportFrom)
    alias = next(alias for alias in statement.names if imported_name(alias) == name)
    if isinstance(statement, ast.ImportFrom):
        return statement.level, statement.module, alias.name
    return alias.name if alias.asname else name


def _is_secondary(decorator: ast.expr) -> bool:
    """An overload or a property's setter, which leaves the name's meaning to another `def`."""
    name = decorator.attr if isinstance(decorator, ast.Attribute) else getattr(decorator, "id", "")
    return name in ("overload", "_overload", "_overload_method", "setter", "deleter")
