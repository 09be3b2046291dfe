"""Operations along an axis that keep it: softmax, running totals and differences."""

from gradtyped.checker.operators.arguments import (
    check_axes,
    dtype_or,
    known_int,
    known_ints,
    resized,
    restricted,
    size_along,
)
from gradtyped.checker.operators.broadcasting import broadcast
from gradtyped.checker.operators.joining import cat
from gradtyped.checker.operators.op import Op
from gradtyped.checker.operators.promotion import INEXACT, to_accumulator, to_float
from gradtyped.checker.operators.reductions import ordered, reduced, with_indices
from gradtyped.checker.operators.registry import rule
from gradtyped.checker.operators.wrong_axes import check_softmax
from gradtyped.checker.sizes.bounds import at_least
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.values.core import Repeat, Value, as_items
from gradtyped.checker.values.tensors import Tensor
from gradtyped.types.dtypes import ANY, BOOL, FLOAT


@rule("torch.softmax", "torch.log_softmax", "torch.special.softmax", "torch.special.log_softmax")
def softmax(op: Op, input: Tensor, dim: Value, dtype: Value = None) -> Tensor:
    check_axes(op, input, dim)
    check_softmax(op, input, dim)
    computed = restricted(op, dtype_or(op, dtype, input.dtype), FLOAT, "a float tensor")
    result, axis = op.result(input.shape, computed), known_int(op, dim)
    if axis is not None and axis >= 0:
        axis = input.rank and axis - input.rank
    return result.with_history(result.history._replace(softmax_axis=axis))


@rule("torch.cumsum", "torch.cumprod")
def running_total(op: Op, input: Tensor, dim: Value, *, dtype: Value = None) -> Tensor:
    check_axes(op, input, dim)
    return op.result(input.shape, dtype_or(op, dtype, to_accumulator(input.dtype)))


@rule("torch.logcumsumexp")
def logcumsumexp(op: Op, input: Tensor, dim: Value) -> Tensor:
    check_axes(op, input, dim)
    return op.result(input.shape, op.dtype_in(input, INEXACT, "a float or complex tensor"))


@rule("torch.cummax", "torch.cummin")
def running_extreme(op: Op, input: Tensor, dim: Value) -> Value:
    check_axes(op, input, dim)
    return with_indices(op, input.shape, ordered(op, input))


@rule("torch.renorm")
def renorm(op: Op, input: Tensor, p: Value, dim: Value, maxnorm: Value) -> Tensor:
    op.trailing(input, 2)
    return logcumsumexp(op, input, dim)


@rule("torch.diff")
def diff(
    op: Op,
    input: Tensor,
    n: Dim | None = None,
    dim: Value = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    op.trailing(input, 1)
    if n == 0:
        return op.result(input.shape, input.dtype, [input])
    parts = tuple(part for part in (prepend, input, append) if part is not None)
    whole = cat(op, parts, dim) if parts[1:] else input
    length = _shortened(op, size_along(op, whole, dim), Dim.of(1) if n is None else n)
    return op.result(resized(op, whole, dim, length), whole.dtype)


@rule("torch.trapezoid", "torch.trapz")
def trapezoid(
    op: Op, y: Tensor, x: Tensor | None = None, *, dx: Value = 1, dim: Value = -1
) -> Tensor:
    samples = _samples(op, y, x, dim)
    return op.result(reduced(op, samples, dim, False), samples.dtype)


@rule("torch.cumulative_trapezoid")
def cumulative_trapezoid(
    op: Op, y: Tensor, x: Tensor | None = None, *, dx: Value = 1, dim: Value = -1
) -> Tensor:
    samples = _samples(op, y, x, dim)
    length = _shortened(op, size_along(op, samples, dim), Dim.of(1))
    return op.result(resized(op, samples, dim, length), samples.dtype)


@rule("torch.gradient")
def gradient(
    op: Op, input: Tensor, *, spacing: Value = 1, dim: Value = None, edge_order: Value = 1
) -> Value:
    op.dtype_in(input, ANY - BOOL, "numbers")
    spacings = as_items(spacing) or (spacing,)
    coordinates = [s for s in spacings if not isinstance(s, int | float | Dim | None)]
    sources = [input, *(s if isinstance(s, Tensor) else Tensor() for s in coordinates)]
    dtype = to_float(op.promote(input, *coordinates), op.default_float)
    if dim is not None:
        check_axes(op, input, dim)
    dims = known_ints(op, dim)
    count = input.rank if dim is None else None if dims is None else len(dims)
    slope = op.result(input.shape, dtype, [input]).with_grad(op.grad(sources, dtype) and None)
    return (
        (Repeat((slope,)),)
        if count is None
        else tuple(slope.with_dtype(dtype) for _ in range(count))
    )


def _shortened(op: Op, size: Dim, by: Dim) -> Dim:
    return Dim.of(0) if at_least(op.facts.size(by - size), 1) else size - by


def _samples(op: Op, y: Tensor, x: Tensor | None, dim: Value) -> Tensor:
    """The values to integrate, stretched to meet their positions."""
    op.trailing(y, 1)
    if x is None:
        return y.with_dtype(to_float(y.dtype, op.default_float))
    dtype = to_float(op.promote(y, x), op.default_float)
    if x.rank is None:
        return Tensor(None, dtype)
    if x.rank == 1:
        message = "expects a position for each value, got {} for {}"
        op.equal(size_along(op, x, 0), size_along(op, y, dim), message, x, y)
        return y.with_dtype(dtype)
    return Tensor(broadcast(op, y, x), dtype)
