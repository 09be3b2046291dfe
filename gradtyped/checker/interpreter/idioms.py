"""Statements that mean more than their parts: a dropped result, and a loop that freezes."""

import ast

from gradtyped.checker.interpreter import expressions, moves, operations
from gradtyped.checker.judging import paths
from gradtyped.checker.source.syntax import Syntax
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.forgetting import set_trainable
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.core import Unknown, Value
from gradtyped.checker.values.parameters import Parameters
from gradtyped.checker.values.tensors import Tensor


def expression_statement(run: Run, node: ast.Expr) -> None:
    result = expressions.evaluate(run, node.value)
    match node.value:
        case ast.Call(ast.Attribute(_, "to" | "cuda")):
            moves.drop(run, node.value)
        case ast.Call(ast.Attribute(ast.Name() as receiver, method)) if type(result) is Tensor:
            is_a_method = type(expressions.evaluate(run, receiver)) in (Tensor, Unknown)
            is_pure = not method.endswith("_") and operations.is_tensor_method(run, method)
            if is_a_method and is_pure and _is_computed_with(run, receiver):
                paths.remark(run, Code.UNUSED, "gives a new tensor, which is dropped: assign it")


def _is_computed_with(run: Run, name: ast.Name) -> bool:
    """Later in the function being checked. A call alone may only show that it works."""
    function = run.frame.function
    if function is None or len(run.frames) > 1 or function.module.is_a_test:
        return False
    results = (n for n in ast.walk(function.node) if isinstance(n, ast.Assign | ast.Return))
    later = (node.value for node in results if node.lineno > name.lineno and node.value)
    return name.id in Syntax([*later]).names


def after_loop(run: Run, node: ast.For | ast.AsyncFor, iterable: Value) -> None:
    """A pass sees just any parameter, so only the loop as a whole can freeze them all."""
    if not isinstance(iterable, Parameters) or len(node.body) > 1:
        return
    target = node.target.elts[-1] if isinstance(node.target, ast.Tuple) else node.target
    match node.body[0]:
        case ast.Assign([ast.Attribute(ast.Name(name), "requires_grad")], flag) | ast.Expr(
            ast.Call(ast.Attribute(ast.Name(name), "requires_grad_"), [flag])
        ) if name == getattr(target, "id", None) and isinstance(flag, ast.Constant | ast.Name):
            if isinstance(value := run.resolve(expressions.evaluate(run, flag)), bool):
                set_trainable(run, iterable.source, value)
