"""Matrix and tensor products."""

from gradtyped.checker.broadcasting import broadcast_shapes, broadcast_to
from gradtyped.checker.diagnostics import Code
from gradtyped.checker.op import Op, Undetermined
from gradtyped.checker.rules.registry import rule, to_int
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.shapes import MAX_RANK, Dims, Shape, Variadic, plain, with_one_run
from gradtyped.checker.tensors import Tensor
from gradtyped.checker.values import Value, as_items, is_exact
from gradtyped.types.dtypes import ANY, BOOL, FLOAT

_MISFIT = "cannot multiply {} by {}"


@rule("torch.matmul", "torch.linalg.matmul", "Tensor.__matmul__")
def matmul(op: Op, input: Tensor, other: Tensor) -> Tensor:
    return _product(op, _matmul_shape(op, input, other), input, other)


@rule("Tensor.__rmatmul__")
def reflected_matmul(op: Op, self: Tensor, other: Tensor) -> Tensor:
    return matmul(op, other, self)


@rule("torch.mm", "torch.spmm", "torch.dsmm")
def mm(op: Op, input: Tensor, mat2: Tensor) -> Tensor:
    return _product(op, matrix_product_shape(op, input, mat2), input, mat2)


@rule("torch.bmm")
def bmm(op: Op, input: Tensor, mat2: Tensor) -> Tensor:
    return _product(op, matrix_product_shape(op, input, mat2, rank=3), input, mat2)


@rule("torch.mv")
def mv(op: Op, input: Tensor, vec: Tensor) -> Tensor:
    (rows, columns), (length,) = op.rank(input, 2), op.rank(vec, 1)
    op.equal(columns, length, _MISFIT, input, vec)
    return _product(op, (rows,), input, vec)


@rule("torch.addmm", "torch.sparse.addmm")
def addmm(
    op: Op, input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Value = 1, alpha: Value = 1
) -> Tensor:
    return _added(op, input, mm(op, mat1, mat2))


@rule("torch.baddbmm")
def baddbmm(
    op: Op, input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Value = 1, alpha: Value = 1
) -> Tensor:
    return _added(op, input, bmm(op, batch1, batch2))


@rule("torch.addbmm")
def addbmm(
    op: Op, input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Value = 1, alpha: Value = 1
) -> Tensor:
    products = bmm(op, batch1, batch2)
    return _added(op, input, products.with_shape(products.shape[1:]))


@rule("torch.addmv")
def addmv(
    op: Op, input: Tensor, mat: Tensor, vec: Tensor, *, beta: Value = 1, alpha: Value = 1
) -> Tensor:
    return _added(op, input, mv(op, mat, vec))


@rule("torch.linalg.multi_dot")
def multi_dot(op: Op, tensors: list[Tensor]) -> Tensor:
    if len(tensors) < 2:
        op.fail(Code.SHAPE, "needs at least two tensors")
    result = tensors[0]
    for inner in tensors[1:-1]:
        op.rank(inner, 2)
    for end in tensors[0], tensors[-1]:
        if end.rank is not None:
            op.rank(end, 1, 2)
    for tensor in tensors[1:]:
        result = matmul(op, result, tensor)
    return result


@rule("torch.chain_matmul")
def chain_matmul(op: Op, *matrices: Tensor) -> Tensor:
    if len(matrices) < 2:
        raise Undetermined
    for matrix in matrices:
        op.rank(matrix, 2)
    return multi_dot(op, list(matrices))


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
    a_axes, b_axes = _contracted_axes(op, dims)
    if len(a_axes) != len(b_axes):
        op.fail(Code.SHAPE, "pairs the dims {} with the dims {}", a_axes, b_axes)
    (a_rest, a_sizes), (b_rest, b_sizes) = _without(op, a, a_axes), _without(op, b, b_axes)
    for x, y in zip(a_sizes, b_sizes, strict=True):
        broadcast_shapes(op, (x,), (y,), "cannot contract {} of {} with {} of {}", x, a, y, b)
    return op.result(with_one_run((*a_rest, *b_rest)), op.same_dtype(a, b))


@rule("torch.kron")
def kron(op: Op, input: Tensor, other: Tensor) -> Tensor:
    a, b = op.dims(input), op.dims(other)
    shared = min(len(a), len(b))
    alone = a[: len(a) - shared] + b[: len(b) - shared]
    pairs = zip(a[len(a) - shared :], b[len(b) - shared :], strict=True)
    ranked = (tensor.with_shape((Dim.of(1),)) for tensor in (input, other))
    return op.result((*alone, *(x * y for x, y in pairs)), op.promote(*ranked))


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
    return op.result((*before, *after), op.same_dtype(x, y))


@rule("torch.cdist")
def cdist(op: Op, x1: Tensor, x2: Tensor, p: Value = 2.0, compute_mode: Value = None) -> Tensor:
    misfit = "cannot compare the rows of {} with those of {}", x1, x2
    batch, (rows, width) = op.trailing(x1, 2)
    other_batch, (other_rows, other_width) = op.trailing(x2, 2)
    op.equal(width, other_width, *misfit)
    shape = (*broadcast_shapes(op, batch, other_batch, *misfit), rows, other_rows)
    op.dtype_in(x2, FLOAT, "a float tensor")
    return op.result(shape, op.dtype_in(x1, FLOAT, "a float tensor"))


def matrix_product_shape(op: Op, a: Tensor, b: Tensor, rank: int = 2) -> Dims:
    """For two tensors of exactly this rank, whose batch dims do not broadcast."""
    (*a_batch, rows, inner), (*b_batch, b_inner, columns) = op.rank(a, rank), op.rank(b, rank)
    batch = [op.equal(x, y, _MISFIT, a, b) for x, y in zip(a_batch, b_batch, strict=True)]
    op.equal(inner, b_inner, _MISFIT, a, b)
    return (*batch, rows, columns)


def _matmul_shape(op: Op, a: Tensor, b: Tensor) -> Shape | None:
    rows, (inner,) = op.trailing(a, 1)
    if b.rank == 1 or b.rank == 0:
        op.equal(inner, op.trailing(b, 1)[1][0], _MISFIT, a, b)
        return rows
    if len(plain(b.shape)) < 2:
        return None  # It may be a vector.
    b_batch, (b_inner, columns) = op.trailing(b, 2)
    op.equal(inner, b_inner, _MISFIT, a, b)
    if not b_batch or not rows:
        return (*rows, *b_batch, columns)
    if len(plain(a.shape)) < 2:
        return (Variadic(), columns)
    a_batch, (height, _) = op.trailing(a, 2)
    return (*broadcast_shapes(op, a_batch, b_batch, _MISFIT, a, b), height, columns)


def _product(op: Op, shape: Shape | None, a: Tensor, b: Tensor) -> Tensor:
    dtype = op.same_dtype(a, b)
    op.dtype_in(a.with_dtype(dtype), ANY - BOOL, "numbers")
    result = op.result(shape, dtype - BOOL, [a, b])
    is_dense = "strided" in (a.layout, b.layout) and {a.layout, b.layout}.isdisjoint(_NESTED)
    return result.with_layout("strided") if is_dense else result


# An unknown layout may be the jagged one, which a product keeps.
_NESTED = (None, "jagged")


def _added(op: Op, addend: Tensor, product: Tensor) -> Tensor:
    message = "cannot add {} to the product {}"
    broadcast_to(op, addend.shape, product.shape, message, addend, product)
    return op.result(product.shape, op.same_dtype(addend, product), [addend, product])


def _cross_product(op: Op, a: Tensor, b: Tensor) -> Tensor:
    if None not in (a.rank, b.rank) and a.rank != b.rank:
        op.fail(Code.SHAPE, "expects equal ranks, got {} and {}", a, b)
    return op.result(broadcast_shapes(op, a.shape, b.shape, _MISFIT, a, b), op.same_dtype(a, b))


def _contracted_axes(op: Op, dims: Value) -> tuple[list[int], list[int]]:
    sides = as_items(dims)
    if sides is None:
        count = to_int(op, dims)
        if not 0 <= count <= MAX_RANK:
            raise Undetermined
        return list(range(-count, 0)), list(range(count))
    lists = [as_items(op.run.current(side)) for side in sides]
    if len(lists) != 2 or not all(axes is not None and is_exact(axes) for axes in lists):
        raise Undetermined
    left, right = ([to_int(op, axis) for axis in axes or ()] for axes in lists)
    return left, right


def _without(op: Op, tensor: Tensor, dims: list[int]) -> tuple[Shape, Dims]:
    """The shape without these axes, and their sizes."""
    if not dims:
        return tensor.shape, ()
    shape, positions = op.axes(tensor, dims)
    rest = tuple(size for position, size in enumerate(shape) if position not in positions)
    return rest, plain(tuple(shape[position] for position in positions))
