"""Products of vectors and of whole tensors, and distances between rows."""

from functools import reduce

from gradtyped.checker.operators.arguments import known_int, known_ints, replaced, restricted
from gradtyped.checker.operators.broadcasting import broadcast_shapes, broadcast_to
from gradtyped.checker.operators.kernels import require_kernel
from gradtyped.checker.operators.op import Op, Undetermined
from gradtyped.checker.operators.promotion import INEXACT, promote_types
from gradtyped.checker.operators.registry import Ints, rule
from gradtyped.checker.operators.sparse import require_strided
from gradtyped.checker.sizes.shapes import MAX_RANK, Dims, Shape, plain, with_one_run
from gradtyped.checker.state.codes import Code
from gradtyped.checker.values.core import Value, as_items
from gradtyped.checker.values.tensors import Tensor
from gradtyped.types.dtypes import FLOAT, DTypes

_MISFIT = "cannot multiply {} by {}"


@rule("torch.addr")
def addr(
    op: Op, input: Tensor, vec1: Tensor, vec2: Tensor, *, beta: Value = 1, alpha: Value = 1
) -> Tensor:
    shape = (*op.rank(vec1, 1), *op.rank(vec2, 1))
    broadcast_to(op, input.shape, shape, "cannot add {} to a product of size {}", input, shape)
    return op.result(shape, _promoted_by_type(input, vec1, vec2))


@rule("torch.inner")
def inner(op: Op, input: Tensor, other: Tensor) -> Tensor:
    if not input.shape or not other.shape:
        return op.result(input.shape or other.shape, op.promote(input, other))
    if not plain(input.shape) or not plain(other.shape):
        raise Undetermined  # A scalar multiplies elementwise.
    (left, (length,)), (right, (other_length,)) = op.trailing(input, 1), op.trailing(other, 1)
    op.equal(length, other_length, _MISFIT, input, other)
    return op.result(with_one_run((*left, *right)), op.same_dtype(input, other))


@rule("torch.tensordot")
def tensordot(op: Op, a: Tensor, b: Tensor, dims: Value = 2) -> Tensor:
    require_strided(op, a, b)
    a_axes, b_axes = _contracted_axes(op, dims)
    if len(a_axes) != len(b_axes):
        op.fail(Code.SHAPE, "pairs the dims {} with the dims {}", a_axes, b_axes)
    (a_rest, a_sizes), (b_rest, b_sizes) = _without(op, a, a_axes), _without(op, b, b_axes)
    for x, y in zip(a_sizes, b_sizes, strict=True):
        broadcast_shapes(op, (x,), (y,), "cannot contract {} of {} with {} of {}", x, a, y, b)
    return op.result(with_one_run((*a_rest, *b_rest)), op.same_dtype(a, b))


@rule("torch.kron")
def kron(op: Op, input: Tensor, other: Tensor) -> Tensor:
    require_strided(op, input, other)
    a, b = op.dims(input), op.dims(other)
    shared = min(len(a), len(b))
    alone = a[: len(a) - shared] + b[: len(b) - shared]
    pairs = zip(a[len(a) - shared :], b[len(b) - shared :], strict=True)
    return op.result((*alone, *(x * y for x, y in pairs)), _promoted_by_type(input, other))


@rule("torch.linalg.cross")
def cross_along(op: Op, input: Tensor, other: Tensor, *, dim: int = -1) -> Tensor:
    for tensor in input, other:
        op.equal(op.axis(tensor, dim).size, 3, "expects size 3 at dim {}, got {}", dim, tensor)
    return _cross_product(op, input, other)


@rule("torch.cross")
def cross(op: Op, input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    if dim is not None:
        return cross_along(op, input, other, dim=dim)
    sizes = (op.facts.size(size).constant for size in plain(input.shape))
    if input.rank is not None and all(size not in (3, None) for size in sizes):
        op.fail(Code.SHAPE, "expects a dim of size 3, got {}", input)
    return _cross_product(op, input, other)


@rule("torch.linalg.vecdot")
def vecdot(op: Op, x: Tensor, y: Tensor, *, dim: int = -1) -> Tensor:
    shape = broadcast_shapes(op, x.shape, y.shape, _MISFIT, x, y)
    before, _, after = op.axis(x.with_shape(shape), dim)
    dtype = restricted(op, op.same_dtype(x, y), INEXACT, "float or complex tensors")
    return op.result((*before, *after), dtype)


@rule("torch.cdist")
def cdist(op: Op, x1: Tensor, x2: Tensor, p: Value = 2.0, compute_mode: Value = None) -> Tensor:
    misfit = "cannot compare the rows of {} with those of {}", x1, x2
    batch, (rows, width) = op.trailing(x1, 2)
    other_batch, (other_rows, other_width) = op.trailing(x2, 2)
    op.equal(width, other_width, *misfit)
    shape = (*broadcast_shapes(op, batch, other_batch, *misfit), rows, other_rows)
    require_strided(op, x1, x2)
    # Only Euclidean distances among many rows are computed by a matrix product.
    are_few = all((op.facts.size(count).constant or 26) <= 25 for count in (rows, other_rows))
    is_direct = compute_mode == "donot_use_mm_for_euclid_dist" or (are_few and not compute_mode)
    if is_direct or (isinstance(p, int | float) and p != 2):
        require_kernel(op, [x1, x2])
    return op.result(shape, restricted(op, op.same_dtype(x1, x2), FLOAT, "float tensors"))


def _cross_product(op: Op, a: Tensor, b: Tensor) -> Tensor:
    if None not in (a.rank, b.rank) and a.rank != b.rank:
        op.fail(Code.SHAPE, "expects equal ranks, got {} and {}", a, b)
    return op.result(broadcast_shapes(op, a.shape, b.shape, _MISFIT, a, b), op.same_dtype(a, b))


def _contracted_axes(op: Op, dims: Value) -> tuple[Ints, Ints]:
    count = known_int(op, dims)
    if count is not None and 0 <= count <= MAX_RANK:
        return tuple(range(-count, 0)), tuple(range(count))
    match [known_ints(op, side) for side in as_items(dims) or ()]:
        case [tuple(left), tuple(right)]:
            return left, right
    raise Undetermined


def _without(op: Op, tensor: Tensor, dims: Ints) -> tuple[Shape, Dims]:
    """The shape without these axes, and their sizes."""
    if not dims:
        return tensor.shape, ()
    shape, positions = op.axes(tensor, dims)
    return replaced(shape, positions), plain(tuple(shape[position] for position in positions))


def _promoted_by_type(*tensors: Tensor) -> DTypes:
    """Scalars are reshaped on the way, so they count as much as any tensor."""
    return reduce(promote_types, (tensor.dtype for tensor in tensors))
