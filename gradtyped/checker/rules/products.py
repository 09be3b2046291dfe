"""Matrix products."""

from gradtyped.checker.broadcasting import broadcast_shapes
from gradtyped.checker.op import Op
from gradtyped.checker.rules.registry import rule
from gradtyped.checker.sizes.shapes import Shape, plain
from gradtyped.checker.tensors import Tensor


@rule("torch.matmul", "torch.linalg.matmul")
def matmul(op: Op, input: Tensor, other: Tensor) -> Tensor:
    shape = _product_shape(op, input, other)
    return op.result(shape, op.same_dtype(input, other))


def _product_shape(op: Op, a: Tensor, b: Tensor) -> Shape | None:
    message = "cannot multiply {} by {}"
    rows, (inner,) = op.trailing(a, 1)
    if b.rank == 1 or b.rank == 0:
        op.equal(inner, op.trailing(b, 1)[1][0], message, a, b)
        return rows
    if len(plain(b.shape)) < 2:
        return None  # It may be a vector.
    b_batch, (b_inner, columns) = op.trailing(b, 2)
    op.equal(inner, b_inner, message, a, b)
    if not b_batch or not rows:
        return (*rows, *b_batch, columns)
    if not plain(rows):
        return None
    a_batch, (height, _) = op.trailing(a, 2)
    return (*broadcast_shapes(op, a_batch, b_batch, message, a, b), height, columns)
