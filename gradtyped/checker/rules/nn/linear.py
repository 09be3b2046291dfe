"""Linear maps, and the activations that read a shape."""

from gradtyped.checker.broadcasting import broadcast_to
from gradtyped.checker.op import Op
from gradtyped.checker.rules.nn.arguments import floats, functional, native
from gradtyped.checker.rules.registry import rule
from gradtyped.checker.sizes.shapes import element_count, unknown_dims
from gradtyped.checker.tensors import Tensor
from gradtyped.checker.values import Value, as_int


@rule(*functional("linear"))
def linear(op: Op, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    batch, (features,) = op.trailing(input, 1)
    *outputs, expected = op.rank(weight, 1, 2)
    op.equal(expected, features, "expects last dim {}, got {}", expected, input)
    shape = (*batch, *outputs)
    if bias is not None:
        broadcast_to(op, bias.shape, shape, "cannot add the bias {} to {}", bias, shape)
    # Only a matrix is sure to take the fused path, which refuses a bias of another dtype.
    return op.result(shape, op.same_dtype(input, weight, bias if input.rank == 2 else None))


@rule(*native("bilinear"))
def bilinear(
    op: Op, input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None
) -> Tensor:
    outputs, *widths = op.rank(weight, 3)
    batches = []
    for input, expected in zip((input1, input2), widths, strict=True):
        batch, (features,) = op.trailing(input, 1)
        op.equal(expected, features, "expects last dim {}, got {}", expected, input)
        batches.append(batch)
    message = "expects inputs that differ only in the last dim, got {} and {}"
    batch = op.same_shape(batches[0], batches[1], message, input1, input2)
    return op.result((*batch, outputs), op.same_dtype(input1, input2, weight))


@rule(*functional("glu"))
def glu(op: Op, input: Tensor, dim: Value = -1) -> Tensor:
    if (axis := as_int(dim)) is None:
        return op.result(None if input.rank is None else unknown_dims(input.rank), input.dtype)
    before, size, after = op.axis(input, axis)
    half = op.divide(size, 2, "expects an even size in dim {}, got {}", axis, input)
    return op.result((*before, half, *after), floats(op, input))


@rule(*native("prelu"))
def prelu(op: Op, input: Tensor, weight: Tensor) -> Tensor:
    slopes = op.facts.size(element_count(weight.shape))
    if slopes.is_known and slopes != 1 and input.rank is not None:
        channels = op.dims(input)[1] if input.rank > 1 else 1
        message = "expects {} channels, got {}"
        op.equal(slopes, channels, message, slopes, input, or_one=slopes.constant is None)
    return op.result(input.shape, op.same_dtype(input, weight))
