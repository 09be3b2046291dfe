"""Matrix products."""

from gradtyped.checker.operators.arguments import is_empty
from gradtyped.checker.operators.broadcasting import broadcast_shapes, broadcast_to
from gradtyped.checker.operators.op import Op, Undetermined
from gradtyped.checker.operators.registry import rule, to_tensor
from gradtyped.checker.operators.sparse import COO, SPARSE, require_layout, require_strided
from gradtyped.checker.operators.wrong_axes import check_weighted_sum
from gradtyped.checker.sizes.shapes import Dims, Shape, Variadic, plain
from gradtyped.checker.state.codes import Code
from gradtyped.checker.values.core import Value
from gradtyped.checker.values.tensors import Tensor
from gradtyped.types.dtypes import BOOL, INTEGER

_MISFIT = "cannot multiply {} by {}"


@rule("torch.matmul", "torch.linalg.matmul", "Tensor.__matmul__")
def matmul(op: Op, input: Tensor, other: Tensor) -> Tensor:
    return _product(op, _matmul_shape(op, input, other), input, other)


@rule("Tensor.__rmatmul__")
def reflected_matmul(op: Op, self: Tensor, other: Tensor) -> Tensor:
    return matmul(op, other, self)


@rule("torch.mm", "torch.spmm", "torch.dsmm")
def mm(op: Op, input: Tensor, mat2: Tensor) -> Tensor:
    return _product(op, _fixed_rank_shape(op, input, mat2), input, mat2)


@rule("torch.bmm")
def bmm(op: Op, input: Tensor, mat2: Tensor) -> Tensor:
    return _product(op, _fixed_rank_shape(op, input, mat2, rank=3), input, mat2)


@rule("torch.mv")
def mv(op: Op, input: Tensor, vec: Tensor) -> Tensor:
    (rows, columns), (length,) = op.rank(input, 2), op.rank(vec, 1)
    op.equal(columns, length, _MISFIT, input, vec)
    return _product(op, (rows,), input, vec)


@rule("torch.addmm", "torch.sparse.addmm", "torch.sspaddmm")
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


@rule("Tensor.addbmm_")
def addbmm_in_place(op: Op, self: Value, batch1: Tensor, batch2: Tensor, **scales: Value) -> Tensor:
    """Unlike other in-place methods, it resizes a tensor that is too small for the result."""
    if not isinstance(self, Tensor):
        raise Undetermined
    result = addbmm(op, to_tensor(op, self), batch1, batch2)
    op.run.gradients_may_leak |= result.grad is not False
    return op.run.replace(self, self.with_shape(result.shape).with_grad(self.grad or result.grad))


@rule("torch.addmv")
def addmv(
    op: Op, input: Tensor, mat: Tensor, vec: Tensor, *, beta: Value = 1, alpha: Value = 1
) -> Tensor:
    return _added(op, input, mv(op, mat, vec))


@rule("torch.sparse.mm")
def sparse_mm(op: Op, mat1: Tensor, mat2: Tensor, reduce: Value = "sum") -> Tensor:
    return mm(op, mat1, mat2)


@rule("torch.smm", "torch.hspmm")
def mm_to_sparse(op: Op, mat1: Tensor, mat2: Tensor) -> Tensor:
    require_layout(op, mat1, COO)
    return mm(op, mat1, mat2).with_layout(COO)


@rule("torch.sparse.sampled_addmm")
def sampled_addmm(
    op: Op, input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Value = 1, alpha: Value = 1
) -> Tensor:
    require_layout(op, input, "sparse_csr")
    require_strided(op, mat1, mat2)
    return _added(op, input, matmul(op, mat1, mat2)).with_layout("sparse_csr")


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


def _fixed_rank_shape(op: Op, a: Tensor, b: Tensor, rank: int = 2) -> Dims:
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
    check_weighted_sum(op, a, [-1])
    dtype = op.same_dtype(a, b)
    if dtype == BOOL and not (is_empty(a) or is_empty(b)):
        op.fail(Code.DTYPE, "expects numbers, got {} and {}", a, b)
    result = op.result(shape, dtype, [a, b])
    if dtype <= INTEGER and result.device.type == "cuda" and not (is_empty(a) or is_empty(b)):
        op.fail(Code.DEVICE, "cannot multiply matrices of integers on cuda, got {} and {}", a, b)
    layouts = {a.layout, b.layout}
    is_dense = "strided" in layouts and layouts <= {"strided", *SPARSE}
    return result.with_layout("strided") if is_dense else result


def _added(op: Op, addend: Tensor, product: Tensor) -> Tensor:
    message = "cannot add {} to the product {}"
    broadcast_to(op, addend.shape, product.shape, message, addend, product)
    return op.result(product.shape, op.same_dtype(addend, product), [addend, product])
