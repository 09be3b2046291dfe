"""Where an optimiser keeps its state, and when clipping gradients has no effect."""

import ast

from gradtyped.checker.judging import paths
from gradtyped.checker.operators.op import Op
from gradtyped.checker.operators.registry import rule
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.forgetting import registered_tensors
from gradtyped.checker.values.core import Value
from gradtyped.checker.values.parameters import Parameters
from gradtyped.checker.values.tensors import DEFAULT_DEVICE, Tensor


def _a_weight(op: Op, parameters: Value) -> Tensor | None:
    module = parameters.source if isinstance(parameters, Parameters) else None
    return next((t for t in registered_tensors(op.run, module) if t.shape and t.grad), None)


@rule("gradtyped_stubs.state_for")
def state_for(op: Op, parameters: Value) -> Value:
    """It is made where the weights are now, and does not move with them."""
    if (weight := _a_weight(op, parameters)) is None or weight.device.type != "cpu":
        return None
    place = op.run.site.seen_from(op.run.frames[0].module)
    cause = f"the optimiser got its state at {place}, before the model was moved"
    return Tensor(weight.shape, weight.dtype).with_device(DEFAULT_DEVICE.because(cause))


@rule("gradtyped_stubs.check_state")
def check_state(op: Op, parameters: Value, state: Tensor) -> None:
    if weight := _a_weight(op, parameters):
        op.same_device(weight, state)


@rule("gradtyped_stubs.check_clipping")
def check_clipping(op: Op) -> None:
    """Among the calls of a training step, it belongs between `backward` and `step`."""
    frame = next(frame for frame in reversed(op.run.frames) if not frame.module.is_stub)
    clip, whole = frame.statement, frame.function.node if frame.function else frame.module.tree
    if not (isinstance(clip, ast.Expr) and frame.module.is_project):
        return  # Its result, the norm, may be all that is wanted.
    methods = sorted(
        (node.lineno, node.attr)
        for node in ast.walk(whole)
        if isinstance(node, ast.Attribute) and node.attr in ("backward", "step", "zero_grad")
    )
    before = [name for line, name in methods if line < clip.lineno]
    after = [name for line, name in methods if line > clip.lineno]
    if before[-1:] == ["zero_grad"] and after[:1] == ["backward"] and "backward" not in before:
        paths.remark(op.run, Code.GRAD, "comes before the backward pass, so it clips nothing")
    elif before[-2:] == ["backward", "step"] and "step" not in after:
        paths.remark(op.run, Code.GRAD, "comes after the optimiser's step, so it has no effect")
