"""Statements that mean more than their parts: a dropped result, and a loop that freezes."""

import ast

from gradtyped.checker.interpreter import expressions, operations
from gradtyped.checker.judging import paths
from gradtyped.checker.operators.conversion import to_device
from gradtyped.checker.source.syntax import Syntax
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.forgetting import set_trainable
from gradtyped.checker.state.run import DROPPED, Run
from gradtyped.checker.values.core import Unknown, Value
from gradtyped.checker.values.descriptions import quote
from gradtyped.checker.values.parameters import Parameters
from gradtyped.checker.values.tensors import DEFAULT_DEVICE, UNKNOWN_DEVICE, Tensor


def expression_statement(run: Run, node: ast.Expr) -> None:
    """A tensor whose moved copy is dropped stays where it is, and remembers why."""
    result = expressions.evaluate(run, node.value)
    match node.value:
        case ast.Call(ast.Attribute(receiver, "to" | "cuda" as method), arguments, keywords):
            targets = [*arguments[:1], *(k.value for k in keywords if k.arg == "device")]
            if not all(map(_only_reads, (receiver, *targets))):
                return
            tensor = _left_on_the_cpu(run, run.resolve(expressions.evaluate(run, receiver)))
            devices = (to_device(run.resolve(expressions.evaluate(run, t))) for t in targets)
            if tensor is not None and (method == "cuda" or any(d.may_move for d in devices)):
                module = run.frame.module
                call = f"`{quote(module, node.value)}` at {module.place(node.lineno)}"
                device = DEFAULT_DEVICE.because(f"{call} returns a copy, which is dropped")
                run.facts.learn((device.cause, DROPPED), True)
                run.replace(tensor, tensor.with_device(device))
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


def _left_on_the_cpu(run: Run, value: Value) -> Tensor | None:
    """What a loop's variable holds is data from the CPU, since the code means to move it."""
    is_data = bool(run.frame.loops) and run.frame.module.is_project
    if type(value) is Unknown and value.type is None and is_data:
        value = run.resolve(value.as_tensor())
    if not isinstance(value, Tensor):
        return None
    is_open = is_data and value.device.type is None and not value.registered
    is_open |= value.device == UNKNOWN_DEVICE and value.rank is not None and not value.registered
    return value if value.device.type == "cpu" or is_open else None


def _only_reads(node: ast.expr) -> bool:
    return not any(isinstance(part, ast.Call) for part in ast.walk(node))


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
