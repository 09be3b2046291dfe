"""The effect of a statement."""

import ast
from collections.abc import Callable
from typing import Any, NoReturn

from gradtyped.checker.interpreter import (
    assertions,
    assignment,
    blocks,
    branches,
    calls,
    conditions,
    declarations,
    expressions,
    functions,
    idioms,
    loops,
    names,
    patterns,
)
from gradtyped.checker.sizes.shapes import rank_of
from gradtyped.checker.source.bindings import imported_name, stored_names
from gradtyped.checker.state.forgetting import forget
from gradtyped.checker.state.run import DOOMED, Path, PathEnded, RankFound, Run
from gradtyped.checker.values.core import Instance, Unknown, Value

# The extra cost of a statement whose errors could not be reported anyway.
DOUBTED_STEP = 3


def execute(run: Run, node: ast.stmt) -> None:
    run.steps += 1
    frame = run.frame
    if (frame.doubt or frame.outer_doubt) and not (frame.module.is_stub or run.is_likely):
        run.steps += DOUBTED_STEP
    if run.inquiry.sought is not None:
        _stop_if_rank_is_found(run)
    if run.inquiry.stops and DOOMED in run.facts.store and not frame.module.is_stub:
        raise PathEnded(raised=True)
    frame.node = frame.statement = node
    executor = _EXECUTORS.get(type(node).__name__)
    if executor is not None:
        executor(run, node)


def execute_all(run: Run, body: list[ast.stmt]) -> None:
    for node in body:
        execute(run, node)


def _stop_if_rank_is_found(run: Run) -> None:
    shape = None if run.forks or run.doubt else run.shape_of(run.inquiry.sought)
    if shape is not None and rank_of(shape) is not None:
        raise RankFound


def _assign(run: Run, node: ast.Assign) -> None:
    value = expressions.evaluate(run, node.value)
    run.note_result(node, value)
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
    if node in run.inquiry.decisions and conditions.truth(run, condition) is None:
        conditions.assume(run, condition, run.inquiry.decisions[node])
        execute_all(run, node.body if run.inquiry.decisions[node] else node.orelse)
    elif node.orelse and len(run.frames) == 1 and not (run.forks or run.frame.loops):
        _watch_for_loss(run, node, condition)
    else:
        branches.choose(
            run,
            condition,
            lambda: execute_all(run, node.body),
            lambda: execute_all(run, node.orelse),
            node,
        )


def _watch_for_loss(run: Run, node: ast.If, condition: Value) -> None:
    """Note a branch whose tensor is lost in the join, since the other side's is unknown."""
    variables, ranked = run.frame.scope.variables, {}

    def side(outcome: bool) -> None:
        before = dict(variables)
        execute_all(run, node.body if outcome else node.orelse)
        shapes = {n: run.shape_of(v) for n, v in variables.items() if v is not before.get(n)}
        ranked[outcome] = {n: s is not None and rank_of(s) is not None for n, s in shapes.items()}

    branches.choose(run, condition, lambda: side(True), lambda: side(False), node)
    for outcome in ranked if len(ranked) == 2 else ():
        other = ranked[not outcome]
        if any(is_known and other.get(name) is False for name, is_known in ranked[outcome].items()):
            run.inquiry.losses[node] = outcome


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
            owner, key = expressions.evaluate_items(run, [target.value, target.slice])
            if isinstance(owner, Instance) and owner.cls.defines("__delitem__"):
                calls.call_method(run, owner, "__delitem__", (key,), {})
            else:
                forget(run, owner)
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
    "Expr": lambda run, node: idioms.expression_statement(run, node),
    "Return": _return,
    "Raise": _raise,
    "Break": _jump,
    "Continue": _jump,
    "If": _if,
    "Match": lambda run, node: patterns.match(run, node),
    "For": lambda run, node: loops.for_loop(run, node),
    "AsyncFor": lambda run, node: loops.for_loop(run, node),
    "While": lambda run, node: loops.while_loop(run, node),
    "With": lambda run, node: blocks.with_block(run, node),
    "AsyncWith": lambda run, node: blocks.with_block(run, node),
    "Try": lambda run, node: blocks.try_block(run, node),
    "TryStar": lambda run, node: blocks.try_block(run, node),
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
