"""`assert` and `if ...: raise`: facts where they may hold, and errors where they cannot."""

import ast

from gradtyped.checker.interpreter import branches, conditions, expressions
from gradtyped.checker.judging import paths
from gradtyped.checker.operators.op import Op, Undetermined
from gradtyped.checker.source.syntax import Syntax
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.findings import Need
from gradtyped.checker.state.run import LOOSELY_RELATED, PathEnded, Run
from gradtyped.checker.values.core import Value
from gradtyped.checker.values.descriptions import describe


def assertion(run: Run, node: ast.Assert) -> None:
    condition = branches.test(run, node.test)
    run.frame.node = node
    if run.frame.module.is_stub:
        _in_a_stub(run, node, condition)
    elif conditions.truth(run, condition) is False:
        _refuse(run, node, _false_part(run, node.test))
        raise PathEnded(raised=True)
    _note_if_opaque(run, node.test, condition)
    conditions.assume(run, condition, True)


def guard(run: Run, node: ast.If, condition: Value) -> None:
    if len(run.frames) > 1 and conditions.truth(run, condition):
        _refuse(run, node, node.test)
    _note_if_opaque(run, node.test, condition)


def _note_if_opaque(run: Run, test: ast.expr, condition: Value) -> None:
    """A check on shapes that could not be followed may be what makes two dims equal."""
    is_understood = isinstance(condition, conditions.Predicate) and condition.about_sizes
    if conditions.truth(run, condition) is None:
        syntax = run.frame.module.index.of(test)
        counts_distinct = "len" in syntax.names and any(
            isinstance(n, ast.Set) or getattr(n, "id", "") == "set" for n in ast.walk(test)
        )
        is_opaque = _reads_a_shape(syntax) and not is_understood
        if is_opaque or counts_distinct or "is_same_size" in syntax.words:
            run.facts.learn(LOOSELY_RELATED, True)


def _false_part(run: Run, test: ast.expr) -> ast.expr:
    parts = test.values if isinstance(test, ast.BoolOp) and type(test.op) is ast.And else ()
    return next((p for p in parts if conditions.truth(run, branches.test(run, p)) is False), test)


def _refuse(run: Run, node: ast.stmt, test: ast.expr) -> None:
    if _reads_a_shape(run.frame.module.index.of(test)):
        run.frame.node = node
        message = "fails" if isinstance(node, ast.Assert) else "raises"
        paths.fail(run, Code.SHAPE, message, need=Need.CONSENT)


def _reads_a_shape(syntax: Syntax) -> bool:
    called = (path[-1] for path in syntax.calls if path[1:])
    return bool({"shape", "ndim"} & syntax.members) or not {"dim", "size"}.isdisjoint(called)


def _in_a_stub(run: Run, node: ast.Assert, condition: Value) -> None:
    """A stub's assertion is a rule, and its message is the error."""
    pairs = condition.pairs if isinstance(condition, conditions.Predicate) else ()
    if not pairs and conditions.truth(run, condition) is not False:
        return
    parts = node.msg.values if isinstance(node.msg, ast.JoinedStr) else [node.msg or node.test]
    values = [part.value if isinstance(part, ast.FormattedValue) else part for part in parts]
    message = "".join(describe(expressions.evaluate(run, value), run.facts) for value in values)
    op = Op(run)
    try:
        for a, b in pairs:
            op.equal(a, b, message)
        if not pairs:
            op.fail(Code.SHAPE, message)
    except Undetermined:
        raise PathEnded(raised=True) from None
