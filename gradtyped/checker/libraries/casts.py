"""gradtyped's markers and casts, and `reveal_type`."""

import ast

from gradtyped.checker.interpreter import conditions, hint_reader, matching
from gradtyped.checker.judging.short_batches import ROWS
from gradtyped.checker.operators.op import Op, Undetermined
from gradtyped.checker.operators.registry import rule, to_shape
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.values.core import Unknown, Value, as_size
from gradtyped.checker.values.tensors import Device, Layout, Tensor
from gradtyped.types import markers
from gradtyped.types.errors import AnnotationError


@rule("gradtyped.Device")
def device_marker(op: Op, device: Value) -> Value:
    if not (isinstance(device, str) or (isinstance(device, Device) and device.type)):
        raise Undetermined
    try:
        return markers.Device(device)
    except AnnotationError as error:
        hint_reader.refuse(op.run, error)
        raise Undetermined from None


@rule("gradtyped.Layout")
def layout_marker(op: Op, layout: Layout) -> Value:
    return markers.Layout(layout.name) if layout.name else Unknown()


@rule("gradtyped.check")
def check(op: Op, value: Value, annotation: Value, /, **sizes: Value) -> Value:
    matcher = matching.Matcher(op.run, sizes)
    for name, size in sizes.items():
        if isinstance(size, tuple):
            matcher.runs[name] = to_shape(op, size)
        else:
            matcher.sizes[name] = as_size(size) or Dim.unknown()
    checked = matcher.conform(
        hint_reader.to_hint(op.run, annotation), value, "expects", raises=True
    )
    if ROWS in matcher.sizes and (rows := op.facts.size(matcher.sizes[ROWS]).symbol):
        op.facts.learn((rows, ROWS), True)
    # The check also vouches for the argument, under whatever names it has.
    if isinstance(checked, Tensor) and isinstance(value, Unknown):
        op.facts.learn(value, checked)
    elif isinstance(checked, Tensor) and isinstance(value, Tensor) and checked is not value:
        op.run.replace(value, checked)
    return checked


@rule("gradtyped.unchecked")
def unchecked(op: Op, value: Value) -> Value:
    return Tensor() if isinstance(value, Tensor) else Unknown(source=value)


@rule("torch._check", "torch._assert")
def assume(op: Op, condition: Value, *message: Value) -> None:
    conditions.assume(op.run, condition, True)


@rule("builtins.reveal_type", "typing.reveal_type")
def reveal_type(op: Op, value: Value) -> Value:
    run, node = op.run, op.run.frame.node
    if len(run.frames) == 1 and isinstance(node, ast.Call) and node.args:
        run.seen.revealed[node.args[0]] = run.settled(value)
    return value
