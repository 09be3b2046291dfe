"""Linear maps."""

from gradtyped.checker.broadcasting import broadcast_to
from gradtyped.checker.op import Op
from gradtyped.checker.rules.registry import rule
from gradtyped.checker.tensors import Tensor


@rule("torch.nn.functional.linear")
def linear(op: Op, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    batch, (features,) = op.trailing(input, 1)
    *outputs, expected = op.rank(weight, 1, 2)
    op.equal(expected, features, "expects last dim {}, got {}", expected, input)
    shape = (*batch, *outputs)
    if bias is not None:
        broadcast_to(op, bias.shape, shape, "cannot add the bias {} to {}", bias, shape)
    return op.result(shape, op.same_dtype(input, weight, bias))
