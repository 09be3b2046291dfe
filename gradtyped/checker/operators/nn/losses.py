"""Losses that compare a prediction with a target element by element."""

import functools

from gradtyped.checker.judging import paths
from gradtyped.checker.operators.broadcasting import (
    broadcast,
    broadcast_shapes,
    broadcast_to,
)
from gradtyped.checker.operators.nn.arguments import flag, floats, functional, shaped
from gradtyped.checker.operators.op import Op
from gradtyped.checker.operators.promotion import promote_types, to_float, to_real
from gradtyped.checker.operators.registry import rule
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.shapes import Shape, plain, split
from gradtyped.checker.state.codes import Code
from gradtyped.checker.values.core import Unknown, Value
from gradtyped.checker.values.tensors import Tensor
from gradtyped.types.dtypes import FLOAT, DTypes


@rule("gradtyped_stubs.nn.reduction_of")
def reduction_of(op: Op, size_average: Value, reduce: Value, reduction: Value) -> Value:
    """The reduction, which two older arguments override."""
    if size_average is None and reduce is None:
        return reduction
    reduces, averages = (True if old is None else flag(old) for old in (reduce, size_average))
    if reduces is False:
        return "none"
    return Unknown() if None in (reduces, averages) else "mean" if averages else "sum"


def reduced(op: Op, shape: Shape | None, dtype: DTypes, reduction: Value) -> Tensor:
    """The loss, given the shape that it has before it is reduced."""
    if reduction in ("mean", "sum", "batchmean"):
        return op.result((), dtype)
    return op.result(shape if reduction == "none" else None, dtype)


@rule("gradtyped_stubs.nn.regression_loss")
def regression_loss(
    op: Op, input: Tensor, target: Tensor, reduction: Value, weight: Tensor | None = None
) -> Tensor:
    shape = paired(op, input, target)
    shaped(op, weight, input.shape, "a weight")
    # torch broadcasts first, so a scalar tensor has a full say in the dtype.
    dtype = functools.reduce(promote_types, (tensor.dtype for tensor in op.inputs))
    return reduced(op, shape, to_real(dtype), reduction)


@rule(*functional("huber_loss"))
def huber_loss(
    op: Op,
    input: Tensor,
    target: Tensor,
    reduction: Value = "mean",
    delta: Value = 1.0,
    weight: Tensor | None = None,
) -> Tensor:
    shape, dtype = paired(op, input, target), to_float(input.dtype, FLOAT)
    shaped(op, weight, input.shape, "a weight")
    return reduced(op, shape, promote_types(dtype, weight.dtype) if weight else dtype, reduction)


@rule("gradtyped_stubs.nn.sign_loss")
def sign_loss(op: Op, input: Tensor, target: Tensor, reduction: Value) -> Tensor:
    """The target holds 1 or -1, and has no say in the dtype."""
    return reduced(op, broadcast(op, input, target), to_float(input.dtype, FLOAT), reduction)


@rule("gradtyped_stubs.nn.likelihood_loss")
def likelihood_loss(op: Op, input: Tensor, target: Tensor, reduction: Value) -> Tensor:
    """A loss whose target may broadcast, of which torch gives no warning."""
    dtype = to_float(op.promote(input, target), op.default_float)
    return reduced(op, broadcast(op, input, target), dtype, reduction)


@rule("gradtyped_stubs.nn.divergence")
def divergence(op: Op, input: Tensor, target: Tensor, reduction: Value) -> Tensor:
    for tensor in input, target:
        floats(op, tensor)
    return likelihood_loss(op, input, target, reduction)


@rule("gradtyped_stubs.nn.binary_loss")
def binary_loss(
    op: Op, input: Tensor, target: Tensor, reduction: Value, logits: bool, *weights: Tensor | None
) -> Tensor:
    message = "expects a target with the shape of its input {}, got {}"
    shape = op.same_shape(input.shape, target.shape, message, input, target)
    floats(op, input)
    dtype = op.dtype_in(target, FLOAT, "a float target")
    for weight in filter(None, weights):
        broadcast_to(op, weight.shape, shape, "cannot weigh {} by {}", input, weight)
    return reduced(op, shape, dtype if logits else op.same_dtype(input, target), reduction)


@rule(*functional("gaussian_nll_loss"))
def gaussian_nll_loss(
    op: Op,
    input: Tensor,
    target: Tensor,
    var: Value,
    full: Value = False,
    eps: Value = None,
    reduction: Value = "mean",
) -> Tensor:
    shape, dtype = broadcast(op, input, target), op.promote(input, target)
    if not isinstance(var, int | float):
        variance = var if isinstance(var, Tensor) else Tensor()
        op.inputs = [*op.inputs, variance]
        dtype = promote_types(dtype, variance.dtype) | op.promote(*op.inputs)
        if input.rank is not None and variance.rank is not None:
            lacks_last = variance.rank == input.rank - 1
            message = "cannot use the variance {} for {}"
            if not lacks_last:
                op.with_rank(variance, input.rank, message, variance, input)
            spread = (*variance.shape, Dim.of(1)) if lacks_last else variance.shape
            broadcast_to(op, spread, input.shape, message, variance, input)
    return reduced(op, shape, to_float(dtype, op.default_float), reduction)


def paired(op: Op, input: Tensor, target: Tensor) -> Shape | None:
    """The shape of the differences. Stretching either side runs, with a warning, but is wrong."""
    message = "cannot compare {} with the target {}"
    shape = broadcast_shapes(op, input.shape, target.shape, message, input, target)
    if _is_stretched(op, op.facts.shape(input.shape), op.facts.shape(target.shape)):
        message = "broadcasts {} against the target {}, so it compares {} pairs"
        if paths.remark(op.run, Code.BROADCAST, message, input, target, shape):
            return None
    return shape


def _is_stretched(op: Op, input: Shape, target: Shape) -> bool:
    if all(size == 1 for size in target) or any(
        size.suspect for size in plain(input) + plain(target)
    ):
        return False  # One number is a target for all, and a suspect axis has been reported.
    (_, run, input_end), (_, target_run, target_end) = split(input), split(target)
    if run is not None or target_run is not None:
        return run is target_run and len(input_end) != len(target_end) and not (run and run.varying)
    rank = max(len(input), len(target))
    one, other = ((Dim.of(1),) * (rank - len(shape)) + plain(shape) for shape in (input, target))
    for short, long in (one, other), (other, one):
        sizes = [op.facts.size(size) for size in short]
        for axis, size, wide in zip(short, sizes, map(op.facts.size, long), strict=True):
            is_meant = axis.inserted and len(input) == len(target)
            # An unknown size may be 1, unless both sides have it: then it is the batch.
            is_wide = wide != 1 and not wide.is_varying and (wide.is_known or wide in sizes)
            if size == 1 and is_wide and not is_meant:
                return True
    return False
