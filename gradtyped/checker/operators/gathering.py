"""Reading and writing elements at positions that a tensor holds."""

from gradtyped.checker.operators.arguments import (
    blurred,
    check_axes,
    incidental,
    is_empty,
    known_int,
    resized,
)
from gradtyped.checker.operators.broadcasting import broadcast, broadcast_shapes
from gradtyped.checker.operators.kernels import check_constants
from gradtyped.checker.operators.op import Op
from gradtyped.checker.operators.promotion import INDEX, INT64
from gradtyped.checker.operators.registry import Operand, rule
from gradtyped.checker.operators.reshape import merged
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.shapes import Shape, element_count, plain, rank_of
from gradtyped.checker.state.codes import Code
from gradtyped.checker.values.core import Repeat, Value
from gradtyped.checker.values.tensors import Tensor
from gradtyped.types.dtypes import BOOL, INTEGER


def _check_indices(op: Op, index: Tensor) -> None:
    if not is_empty(index):
        op.dtype_in(index, INDEX, "int32 or int64 indices")


def _check_within(op: Op, index: Tensor, tensor: Tensor, free: int | None, exempt: bool) -> Shape:
    """Require one rank, and an index no larger than the tensor outside the dim `free`."""
    shape = op.facts.shape(index.shape)
    if is_empty(index):
        return shape
    message = "expects an index of the same rank as {}, got {}"
    if tensor.rank is not None and max(tensor.rank, len(plain(shape))) > 1:
        shape = op.with_rank(index, tensor.rank, message, tensor, index)
    elif rank_of(shape) is not None and max(len(shape), len(plain(tensor.shape))) > 1:
        op.with_rank(tensor, len(shape), message, tensor, index)
    if rank_of(shape) is not None and tensor.rank is not None and not exempt:
        for i, (size, room) in enumerate(zip(plain(shape), plain(tensor.shape), strict=False)):
            if free is None or i != free % len(shape):
                message = "has the index {}, larger than {} in dim {}"
                op.at_least(room, size, message, index, tensor, i)
    return shape


def _index_along(op: Op, tensor: Tensor, dim: Value, index: Tensor) -> Shape:
    _check_indices(op, index)
    check_axes(op, tensor, dim)
    axis = known_int(op, dim)
    return _check_within(op, index, tensor, axis, exempt=axis is None)


@rule("torch.gather")
def gather(
    op: Op, input: Tensor, dim: Value, index: Tensor, *, sparse_grad: Value = False
) -> Tensor:
    return op.result(incidental(_index_along(op, input, dim, index)), input.dtype)


@rule("torch.scatter", "torch.scatter_add", "torch.scatter_reduce")
def scatter(
    op: Op,
    input: Tensor,
    dim: Value,
    index: Tensor,
    src: Operand | None = None,
    reduce: Value = None,
    *,
    value: Value = None,
    include_self: Value = True,
) -> Tensor:
    _index_along(op, input, dim, index)
    check_constants(op, input, src, value)
    if isinstance(src, Tensor) and plain(src.shape):
        op.same_dtype(input, src)
        _check_within(op, index, src, None, exempt=False)
    return op.result(input.shape, input.dtype)


@rule("torch.take_along_dim")
def take_along_dim(op: Op, input: Tensor, indices: Tensor, dim: Value = None) -> Tensor:
    op.dtype_in(indices, INT64, "int64 indices")
    if dim is None:
        return op.result((merged(op, indices.shape),), input.dtype)
    if known_int(op, dim) is None:
        return op.result(blurred(input) if isinstance(dim, Dim) else None, input.dtype)
    _check_within(op, indices, input, None, exempt=True)
    source = op.view(input, resized(op, input, dim, Dim.of(1)))
    message = "cannot broadcast {} with the indices {} outside dim {}"
    shape = broadcast_shapes(op, indices.shape, source.shape, message, input, indices, dim)
    return op.result(incidental(shape), input.dtype)


@rule("torch.take")
def take(op: Op, input: Tensor, index: Tensor) -> Tensor:
    op.dtype_in(index, INT64, "int64 indices")
    return op.result(index.shape, input.dtype)


@rule("torch.put")
def put(op: Op, input: Tensor, index: Tensor, source: Tensor, accumulate: Value = False) -> Tensor:
    op.dtype_in(index, INT64, "int64 indices")
    counts = element_count(index.shape), element_count(source.shape)
    op.equal(*counts, "expects a value for each index, got {} for {}", source, index)
    return op.result(input.shape, op.same_dtype(input, source))


def _index_count(op: Op, index: Tensor) -> Dim:
    _check_indices(op, index)
    if len(plain(index.shape)) > 1:
        op.fail(Code.SHAPE, "expects a vector of indices, got {}", index)
    return merged(op, plain(index.shape) or index.shape)


@rule("torch.index_select")
def index_select(op: Op, input: Tensor, dim: Value, index: Tensor) -> Tensor:
    return op.result(resized(op, input, dim, _index_count(op, index)), input.dtype)


@rule("torch.index_add", "torch.index_copy", "torch.index_reduce")
def index_write(
    op: Op,
    input: Tensor,
    dim: Value,
    index: Tensor,
    source: Tensor,
    reduce: Value = None,
    *,
    alpha: Value = 1,
    include_self: Value = True,
) -> Tensor:
    part = resized(op, input, dim, _index_count(op, index))
    if part and source.shape:
        op.same_shape(part, source.shape, "expects a source of shape {}, got {}", part, source)
    return op.result(input.shape, op.same_dtype(input, source))


@rule("torch.index_fill")
def index_fill(op: Op, input: Tensor, dim: Value, index: Tensor, value: Value) -> Tensor:
    _index_count(op, index)
    check_axes(op, input, dim)
    return filled_with(op, op.result(input.shape, input.dtype), value)


def filled_with(op: Op, result: Tensor, value: Value) -> Tensor:
    """The result of writing one number, which may come as a tensor and bring a gradient."""
    if isinstance(value, Tensor):
        op.with_rank(value, 0, "expects a number or a tensor of rank 0 as value, got {}", value)
    check_constants(op, result, value)
    is_number = isinstance(value, int | float | complex | Dim) or getattr(value, "type", None)
    source = value if isinstance(value, Tensor) else Tensor()
    return result if is_number else result.with_grad(op.grad([result, source], result.dtype))


@rule("torch.masked_select")
def masked_select(op: Op, input: Tensor, mask: Tensor) -> Tensor:
    op.dtype_in(mask, BOOL, "a bool mask")
    broadcast(op, input, mask)
    return op.result((Dim.unknown(),), input.dtype)


@rule("torch.masked_scatter")
def masked_scatter(op: Op, input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    op.dtype_in(mask, BOOL, "a bool mask")
    return op.result(broadcast(op, input, mask), op.same_dtype(input, source))


def coordinates(op: Op, tensor: Tensor) -> Value:
    """For each axis, a vector of the positions of the elements that are not zero."""
    count = Dim.unknown()
    if tensor.rank is None:
        return (Repeat((op.result((count,), INT64),)),)
    return tuple(op.result((count,), INT64) for _ in range(max(tensor.rank, 1)))


@rule("torch.nonzero", "torch.argwhere")
def nonzero(op: Op, input: Tensor, *, as_tuple: bool = False) -> Value:
    return coordinates(op, input) if as_tuple else nonzero_static(op, input, size=Dim.unknown())


@rule("torch.nonzero_static")
def nonzero_static(op: Op, input: Tensor, *, size: Dim, fill_value: Value = -1) -> Tensor:
    return op.result((size, Dim.unknown() if input.rank is None else Dim.of(input.rank)), INT64)


@rule("torch.unravel_index")
def unravel_index(op: Op, indices: Tensor, shape: Shape) -> Value:
    op.dtype_in(indices, INTEGER, "int indices")
    if rank_of(shape) is None:
        return (Repeat((op.result(indices.shape, INT64),)),)
    return tuple(op.result(indices.shape, INT64) for _ in shape)
