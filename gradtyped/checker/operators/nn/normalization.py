"""Normalisation."""

from gradtyped.checker.operators.nn.arguments import (
    floats,
    functional,
    native,
    rank_in,
    shaped,
    treat_as_batch,
)
from gradtyped.checker.operators.op import Op
from gradtyped.checker.operators.promotion import FLOAT32, HALF, INEXACT, to_float
from gradtyped.checker.operators.registry import rule, sizes_from
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.shapes import Shape, element_count, plain, rank_of, split
from gradtyped.checker.state.codes import Code
from gradtyped.checker.values.core import Value, as_int
from gradtyped.checker.values.tensors import Tensor
from gradtyped.types.dtypes import DTypes


@rule(*native("layer_norm"))
def layer_norm(
    op: Op,
    input: Tensor,
    normalized_shape: Shape,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: Value = None,
    cudnn_enable: Value = None,
) -> Tensor:
    _check_last_dims(op, input, normalized_shape, weight, bias)
    return op.result(input.shape, _with_weights(op, input, weight))


@rule(*native("rms_norm"))
def rms_norm(
    op: Op, input: Tensor, normalized_shape: Shape, weight: Tensor | None = None, eps: Value = None
) -> Tensor:
    _check_last_dims(op, input, normalized_shape, weight, None)
    return op.result(input.shape, op.dtype_in(input, INEXACT, "a float tensor"))


@rule(*native("group_norm"))
def group_norm(
    op: Op,
    input: Tensor,
    num_groups: Dim,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: Value = None,
    cudnn_enabled: Value = None,
) -> Tensor:
    channels = _channels(op, input, weight, bias)
    op.divide(channels, num_groups, "expects a multiple of {} channels, got {}", num_groups, input)
    return op.result(input.shape, _with_weights(op, input, weight))


@rule(*functional("batch_norm instance_norm"))
def batch_norm(
    op: Op,
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    *settings: Value,
    **named: Value,
) -> Tensor:
    if input.shape != (Dim.of(0),):  # torch passes an empty vector through.
        _channels(op, input, weight, bias, running_mean, running_var)
    return op.result(input.shape, _with_weights(op, input, weight or running_mean))


@rule("gradtyped_stubs.nn.require_statistics")
def require_statistics(op: Op, input: Value, training: Value) -> None:
    """A layer in training needs a variance for each channel."""
    if training is True and isinstance(input, Tensor) and not op.run.modes_may_leak:
        batch, _, *rest = op.dims(input) if (input.rank or 0) > 1 else (0, 0)
        if all(op.facts.size(Dim.of(size)) == 1 for size in (batch, *rest)):
            message = "expects more than one value per channel in training, got {}: "
            op.fail(Code.SHAPE, f"{message}call .eval(), or drop a last batch of one", input)


@rule("gradtyped_stubs.nn.instance_norm")
def instance_norm(
    op: Op, input: Tensor, count: int, weight: Tensor | None, running_mean: Tensor | None
) -> Tensor:
    """The layer, which also takes one sample. It has `count` axes after its channels."""
    rank_in(op, input, count + 1, count + 2)
    _check_channels(op, input, op.trailing(input, count + 1)[1][0], weight, running_mean)
    return op.result(input.shape, _with_weights(op, input, weight))


@rule("gradtyped_stubs.nn.as_sizes")
def as_sizes(op: Op, sizes: Value) -> Value:
    """One size or several as a tuple. Messages name the layer as their origin."""
    return op.stamped(sizes_from(op, (sizes,)))


@rule("gradtyped_stubs.nn.require_rank")
def require_rank(op: Op, input: Tensor, *allowed: int) -> None:
    rank_in(op, input, *allowed)


@rule(*functional("local_response_norm"))
def local_response_norm(op: Op, input: Tensor, *settings: Value, **named: Value) -> Tensor:
    if input.rank is not None:
        op.leading(input, 3)
    is_empty = 0 in input.shape  # Then torch returns it as it is.
    return op.result(
        input.shape, input.dtype if is_empty else to_float(input.dtype, op.default_float)
    )


@rule(*functional("normalize"))
def normalize(op: Op, input: Tensor, p: Value = 2, dim: Value = 1, eps: Value = None) -> Tensor:
    if (axis := as_int(dim)) is not None and input.rank is not None:
        op.axes(input, [axis])
    return op.result(input.shape, op.dtype_in(input, INEXACT, "a float tensor"))


def _check_last_dims(
    op: Op, input: Tensor, expected: Shape, weight: Tensor | None, bias: Tensor | None
) -> None:
    if not expected:
        op.fail(Code.SHAPE, "needs at least one dim to normalise")
    before, run, after = split(expected)
    sizes = before if run is None else after
    message = (
        "expects last dim {}, got {}" if len(expected) == 1 else "expects last dims {}, got {}"
    )
    shown = expected[0] if len(expected) == 1 else expected
    for want, have in zip(sizes, op.trailing(input, len(sizes))[1], strict=True):
        op.equal(want, have, message, shown, input)
    shaped(op, weight, expected, "a weight")
    shaped(op, bias, expected, "a bias")


def _channels(op: Op, input: Tensor, *per_channel: Tensor | None) -> Dim:
    (batch, channels), _ = op.leading(input, 2)
    treat_as_batch(op, batch)
    _check_channels(op, input, channels, *per_channel)
    return channels


def _check_channels(op: Op, input: Tensor, channels: Dim, *per_channel: Tensor | None) -> None:
    for tensor in per_channel:
        if tensor is not None and rank_of(tensor.shape) is not None:
            count = plain(tensor.shape)[0] if tensor.rank == 1 else element_count(tensor.shape)
            op.equal(count, channels, "expects {} channels, got {}", count, input)


def _with_weights(op: Op, input: Tensor, weight: Tensor | None) -> DTypes:
    """Some devices take an input in half precision with float32 weights, but no other mix."""
    dtype = floats(op, input)
    if weight is not None and not (dtype & HALF and weight.dtype & FLOAT32):
        op.same_dtype(input, weight)
    return dtype
