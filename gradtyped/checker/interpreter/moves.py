"""A move to a device whose result is dropped."""

import ast

from gradtyped.checker.interpreter import expressions
from gradtyped.checker.operators.conversion import to_device
from gradtyped.checker.state.run import DROPPED, Run
from gradtyped.checker.values.core import Unknown, Value
from gradtyped.checker.values.descriptions import quote
from gradtyped.checker.values.tensors import DEFAULT_DEVICE, UNKNOWN_DEVICE, Tensor


def drop(run: Run, call: ast.expr) -> None:
    """A tensor whose moved copy is dropped stays where it is, and remembers why."""
    if (receiver := _moved_by(run, call)) is None:
        return
    if tensor := _left_on_the_cpu(run, run.resolve(expressions.evaluate(run, receiver))):
        module = run.frame.module
        move = f"`{quote(module, call)}` at {module.place(call.lineno)}"
        device = DEFAULT_DEVICE.because(f"{move} returns a copy, which is dropped")
        run.facts.learn((device.cause, DROPPED), True)
        run.replace(tensor, tensor.with_device(device))


def _moved_by(run: Run, node: ast.expr) -> ast.expr | None:
    """The receiver, if it is a call that sends that to a device which need not be the CPU."""
    match node:
        case ast.Call(ast.Attribute(receiver, "to" | "cuda" as method), arguments, keywords):
            targets = [*arguments[:1], *(k.value for k in keywords if k.arg == "device")]
            if all(map(_only_reads, (receiver, *targets))):
                devices = (to_device(run.resolve(expressions.evaluate(run, t))) for t in targets)
                return receiver if method == "cuda" or any(d.may_move for d in devices) else None
    return None


def _left_on_the_cpu(run: Run, value: Value) -> Tensor | None:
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
