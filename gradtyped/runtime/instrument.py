"""Adds `@checked` to the definitions in a syntax tree."""

import ast
import re

_NAME = "__gradtyped_checked__"
# These decorators compile the function's own source or bytecode, or never call it.
_NEEDS_BARE_FUNCTION = re.compile(
    r"\b(n?jit|script|script_if_tracing|numba|triton|(gu)?vectorize|overload|no_type_check)\b"
)
_RECORD = re.compile(r"\b(dataclass|NamedTuple)\b")


class Instrumenter(ast.NodeTransformer):
    """Decorates annotated functions innermost, where each is still what its signature says.

    Only tensor types are checked, unless `all_hints` is set: other hints in working code are
    often untrue.
    """

    all_hints = False
    only: str | None = None
    _within = ""

    def visit_Module(self, node: ast.Module) -> ast.Module:
        self.generic_visit(node)
        if any(isinstance(part, ast.Name) and part.id == _NAME for part in ast.walk(node)):
            start = next(at for at, line in enumerate(node.body) if not _must_come_first(line))
            names = [ast.alias("checked" if self.all_hints else "checked_for_tensors", _NAME)]
            added = ast.ImportFrom("gradtyped.runtime.decorator", names, level=0)
            node.body.insert(start, added)
        return ast.fix_missing_locations(node)

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.AST:
        if _mentions(_NEEDS_BARE_FUNCTION, node.decorator_list):
            return node
        is_wanted = self._enter(node, "")
        parameters = (part for part in ast.walk(node.args) if isinstance(part, ast.arg))
        if is_wanted and (node.returns or any(parameter.annotation for parameter in parameters)):
            node.decorator_list.append(_decorator(node))
        return node

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        if _mentions(_NEEDS_BARE_FUNCTION, node.decorator_list):
            return node
        is_wanted = self._enter(node, f"{node.name}.")
        if is_wanted and _mentions(_RECORD, node.decorator_list + node.bases):
            node.decorator_list.insert(0, _decorator([*node.decorator_list, node][0]))
        return node

    def _enter(
        self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, prefix: str
    ) -> bool:
        """Visit what it holds, and tell whether it is to be checked itself."""
        outer, self._within = self._within, prefix
        self.generic_visit(node)
        self._within = outer
        return self.only in (None, outer + node.name)


def _decorator(beside: ast.AST) -> ast.expr:
    return ast.copy_location(ast.Name(_NAME, ast.Load()), beside)


def _mentions(pattern: re.Pattern[str], expressions: list[ast.expr]) -> bool:
    callees = (each.func if isinstance(each, ast.Call) else each for each in expressions)
    return any(pattern.search(ast.unparse(callee)) for callee in callees)


def _must_come_first(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Constant()) | ast.ImportFrom(module="__future__"):
            return True
    return False
