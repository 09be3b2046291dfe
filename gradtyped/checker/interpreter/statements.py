"""The effect of a statement."""

import ast
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

from gradtyped.checker.definitions import ModeSwitch
from gradtyped.checker.forgetting import forget
from gradtyped.checker.heap import Knowledge, Replacements
from gradtyped.checker.interpreter import (
    assertions,
    assignment,
    branches,
    comparisons,
    declarations,
    expressions,
    functions,
    loops,
    names,
)
from gradtyped.checker.joins import fork
from gradtyped.checker.modules.bindings import imported_name, stored_names
from gradtyped.checker.run import Path, PathEnded, Run
from gradtyped.checker.tensors import Device, Tensor
from gradtyped.checker.values import Unknown, Value

# A handler for one of these also catches what torch raises for a bad shape.
_TENSOR_ERRORS = (
    "Exception",
    "RuntimeError",
    "ValueError",
    "IndexError",
    "TypeError",
    "AssertionError",
)
_EXPECTING_ERRORS = ("raises", "assertRaises", "assertRaisesRegex", "suppress")


def execute(run: Run, node: ast.stmt) -> None:
    run.steps += 1
    if len(run.frames) > 1 and not run.frame.module.is_stub:
        run.credit -= 1
    run.frame.node = run.frame.statement = node
    executor = _EXECUTORS.get(type(node).__name__)
    if executor is not None:
        executor(run, node)


def execute_all(run: Run, body: list[ast.stmt]) -> None:
    for node in body:
        execute(run, node)


def _assign(run: Run, node: ast.Assign) -> None:
    value = expressions.evaluate(run, node.value)
    for target in node.targets:
        assignment.assign(run, target, value)


def _return(run: Run, node: ast.Return) -> NoReturn:
    value = functions.returned(run, node)
    run.frame.exits.append(Path(run.heap.changes(run.frame.mark), value))
    raise PathEnded(raised=False)


def _raise(run: Run, node: ast.Raise) -> NoReturn:
    raise PathEnded(raised=True)


def _jump(run: Run, node: ast.Break | ast.Continue) -> NoReturn:
    for loop in run.frame.loops[-1:]:
        if isinstance(node, ast.Break):
            loop.breaks.append(Path(run.heap.changes(loop.mark)))
        else:
            loop.continues.append(Path(run.heap.changes(loop.iteration_mark)))
    raise PathEnded(raised=False)


def _if(run: Run, node: ast.If) -> None:
    condition = branches.test(run, node.test)
    if isinstance(node.body[0], ast.Raise):
        assertions.guard(run, node, condition)
    branches.choose(
        run, condition, lambda: execute_all(run, node.body), lambda: execute_all(run, node.orelse)
    )


def _match(run: Run, node: ast.Match) -> None:
    subject = expressions.evaluate(run, node.subject)

    def cases_from(position: int) -> None:
        if position == len(node.cases):
            return
        case = node.cases[position]
        matches: Value = Unknown()
        if isinstance(case.pattern, ast.MatchValue) and not isinstance(subject, Tensor):
            matches = comparisons.equality(
                run, subject, expressions.evaluate(run, case.pattern.value)
            )
        elif isinstance(case.pattern, ast.MatchAs) and case.pattern.pattern is None:
            matches = True
        _forget_names(run, case.pattern)
        condition = matches if case.guard is None else Unknown()
        branches.choose(
            run, condition, lambda: execute_all(run, case.body), lambda: cases_from(position + 1)
        )

    cases_from(0)


def _with(run: Run, node: ast.With | ast.AsyncWith) -> None:
    with run.in_mode(run.mode):
        for item in node.items:
            manager = expressions.evaluate(run, item.context_expr)
            if isinstance(manager, ModeSwitch):
                run.mode = manager.applied_to(run.mode)
            elif isinstance(manager, Device):
                run.mode = run.mode._replace(unknown_defaults=True)
            else:
                # It may be `autocast` or `enable_grad` under another name.
                run.mode = run.mode._replace(grad=None, autocast=True, unknown_defaults=True)
            if item.optional_vars is not None:
                assignment.assign(run, item.optional_vars, Unknown())
        called = (getattr(item.context_expr, "func", None) for item in node.items)
        if any(getattr(f, "attr", getattr(f, "id", "")) in _EXPECTING_ERRORS for f in called):
            _protected(run, node.body, [], [lambda: None], silent=True)
        else:
            execute_all(run, node.body)


def _try(run: Run, node: ast.Try | ast.TryStar) -> None:
    def handle(handler: ast.ExceptHandler) -> None:
        if handler.name is not None:
            names.assign(run, handler.name, Unknown())
        execute_all(run, handler.body)

    caught = [
        ast.unparse(handler.type) if handler.type else "Exception" for handler in node.handlers
    ]
    silent = any(error in text for text in caught for error in _TENSOR_ERRORS)
    handlers = [partial(handle, handler) for handler in node.handlers]
    _protected(run, node.body, node.orelse, handlers, silent=silent)
    execute_all(run, node.finalbody)


def _protected(
    run: Run,
    body: list[ast.stmt],
    orelse: list[ast.stmt],
    handlers: Sequence[Callable[[], None]],
    *,
    silent: bool,
) -> None:
    """A block that handlers can take over from at any point. If `silent`, it is meant to fail."""
    mark = run.heap.mark()
    written = {}

    def attempt() -> None:
        found = len(run.findings)
        try:
            execute_all(run, body)
        finally:
            written.update(run.heap.changes(mark))
            if silent:
                del run.findings[found:]
        execute_all(run, orelse)

    def take_over(handler: Callable[[], None]) -> None:
        for store, entries in written.values():
            if not isinstance(store, Knowledge | Replacements):
                for key in entries.keys() & store.keys():
                    run.heap.write(store, key, Unknown())
        branches.doubt(run)
        handler()

    fork(run, attempt, *(partial(take_over, handler) for handler in handlers))


def _import(run: Run, node: ast.Import | ast.ImportFrom) -> None:
    for alias in node.names:
        name = imported_name(alias)
        if name != "*" and not _is_lazy(run, name):
            names.assign(run, name, names.imported(run, node, alias))


def _define(run: Run, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> None:
    if not _is_lazy(run, node.name):
        names.assign(run, node.name, declarations.define(run, node))


def _is_lazy(run: Run, name: str) -> bool:
    """Whether a running module can leave the name to be evaluated on first use."""
    bindings = run.frame.module.bindings
    at_top_level = run.frame.scope is run.globals
    return at_top_level and (name not in bindings.by_name or bindings.only(name) is not None)


def _outer_names(run: Run, node: ast.Global | ast.Nonlocal) -> None:
    run.frame.scope.outer_names |= frozenset(node.names)


def _delete(run: Run, node: ast.Delete) -> None:
    for target in node.targets:
        if isinstance(target, ast.Subscript):
            forget(run, expressions.evaluate(run, target.value))
        elif isinstance(target, ast.Attribute):
            assignment.assign(run, target, Unknown())
        else:
            _forget_names(run, target)


def _forget_names(run: Run, node: ast.AST) -> None:
    for name in stored_names(node):
        names.assign(run, name, Unknown())


def _type_alias(run: Run, node: Any) -> None:
    assignment.assign(run, node.name, expressions.evaluate(run, node.value))


# By name, since `TypeAlias` is new in Python 3.12.
_EXECUTORS: dict[str, Callable[[Run, Any], object]] = {
    "Assign": _assign,
    "AnnAssign": lambda run, node: assignment.annotated(run, node),
    "AugAssign": lambda run, node: assignment.augmented(run, node),
    "Expr": lambda run, node: expressions.evaluate(run, node.value),
    "Return": _return,
    "Raise": _raise,
    "Break": _jump,
    "Continue": _jump,
    "If": _if,
    "Match": _match,
    "For": lambda run, node: loops.for_loop(run, node),
    "AsyncFor": lambda run, node: loops.for_loop(run, node),
    "While": lambda run, node: loops.while_loop(run, node),
    "With": _with,
    "AsyncWith": _with,
    "Try": _try,
    "TryStar": _try,
    "Assert": lambda run, node: assertions.assertion(run, node),
    "Import": _import,
    "ImportFrom": _import,
    "FunctionDef": _define,
    "AsyncFunctionDef": _define,
    "ClassDef": _define,
    "Global": _outer_names,
    "Nonlocal": _outer_names,
    "Delete": _delete,
    "TypeAlias": _type_alias,
}
