"""Making axes longer: expanding, repeating and grids."""

import math

from gradtyped.checker.operators import properties
from gradtyped.checker.operators.arguments import resized, size_along
from gradtyped.checker.operators.axes import listed
from gradtyped.checker.operators.broadcasting import broadcast, broadcast_all, broadcast_to
from gradtyped.checker.operators.op import Op, Undetermined
from gradtyped.checker.operators.promotion import INDEX
from gradtyped.checker.operators.registry import rule, to_shape, to_size, to_tensor
from gradtyped.checker.operators.reshape import inserted_axis, merged
from gradtyped.checker.operators.strides import expanded
from gradtyped.checker.sizes.dims import MAX_DEGREE, Dim, product
from gradtyped.checker.sizes.shapes import (
    Shape,
    Variadic,
    plain,
    rank_of,
    unknown_dims,
)
from gradtyped.checker.state.codes import Code
from gradtyped.checker.values.core import Value, as_items, is_exact
from gradtyped.checker.values.tensors import Tensor


def _aligned(op: Op, tensor: Tensor, target: Shape) -> list[Dim | None]:
    """For each axis of `target` the tensor's axis that it meets, or None for a new one."""
    if rank_of(target) is not None and len(plain(tensor.shape)) > len(target):
        op.fail(Code.SHAPE, "needs a size for every dim of {}, got {}", tensor, target)
    rest, met = list(tensor.shape), []
    for size in reversed(target):
        if isinstance(size, Variadic) and rest:
            rest = [Variadic()]
        is_run = rest and isinstance(rest[-1], Variadic)
        met.append(Dim.unknown() if is_run else plain((rest.pop(),))[0] if rest else None)
    return met[::-1]


@rule("Tensor.expand", "torch.expand_copy", "torch.broadcast_to")
def expand(op: Op, input: Tensor, *sizes: Value, size: Value = None) -> Tensor:
    target = to_shape(op, listed(sizes, size))
    message, shape = "cannot expand {} to {}", []
    for have, want in zip(_aligned(op, input, target), target, strict=True):
        if isinstance(want, Dim) and want == -1 and have is not None:
            want = have
        elif isinstance(want, Dim):
            op.at_least(want, 0, message, input, target)
            if have is not None and have != 1 and have.is_known and not want.is_known:
                want = have  # The size may be -1.
            elif have is not None:
                broadcast_to(op, (have,), (want,), message, input, target)
            want = inserted_axis() if want == 1 and have is None else want
        shape.append(want)
    return op.alias(input, tuple(shape), expanded(op, input, tuple(shape)))


@rule("Tensor.expand_as")
def expand_as(op: Op, self: Tensor, other: Tensor) -> Tensor:
    broadcast_to(op, self.shape, other.shape, "cannot expand {} to {}", self, other)
    return op.alias(self, properties.shape(op, other), expanded(op, self, other.shape))


@rule("Tensor.repeat")
def repeat(op: Op, self: Tensor, *sizes: Value, repeats: Value = None) -> Tensor:
    return _repeated(op, self, to_shape(op, listed(sizes, repeats)))


@rule("torch.tile")
def tile(op: Op, input: Tensor, *sizes: Value, dims: Value = None) -> Tensor:
    counts = to_shape(op, listed(sizes, dims))
    if rank_of(counts) is None or (input.rank is None and len(counts) > len(plain(input.shape))):
        return op.result(None, input.dtype)
    kept, rest = op.trailing(input, min(len(counts), len(plain(input.shape))))
    return op.result((*kept, *_repeated(op, input.with_shape(rest), counts).shape), input.dtype)


def _repeated(op: Op, tensor: Tensor, counts: Shape) -> Tensor:
    shape: list[Dim | Variadic] = []
    for size, count in zip(_aligned(op, tensor, counts), counts, strict=True):
        if isinstance(count, Variadic):
            shape.append(count if size is None else Variadic())
            continue
        op.at_least(count, 0, "cannot repeat a dim {} times", count)
        shape.append(_times(op, count, inserted_axis() if size is None else size))
    return op.result(tuple(shape), tensor.dtype)


def _times(op: Op, outer: Dim, inner: Dim) -> Dim:
    if inner == 1 and (outer != 1 or outer.inserted):
        return outer
    return inner if outer == 1 else merged(op, (outer, inner))


@rule("torch.repeat_interleave")
def repeat_interleave(
    op: Op, input: Tensor, repeats: Value = None, dim: Value = None, *, output_size: Value = None
) -> Tensor:
    length = Dim.unknown() if not isinstance(output_size, int | Dim) else Dim.of(output_size)
    if repeats is None:
        op.rank(input, 1)
        return op.result((length,), op.dtype_in(input, INDEX, "int32 or int64 counts"))
    size = merged(op, input.shape) if dim is None else size_along(op, input, dim)
    if isinstance(repeats, int | Dim):
        length = _times(op, size, to_size(op, repeats))
    elif isinstance(repeats, Tensor):
        op.dtype_in(repeats, INDEX, "int32 or int64 counts")
        broadcast_to(op, repeats.shape, (size,), "cannot repeat {} by {}", input, repeats)
    if dim is not None and not isinstance(dim, int | Dim) and input.rank != 1:
        return op.result(None, input.dtype)  # It may be None.
    return op.result((length,) if dim is None else resized(op, input, dim, length), input.dtype)


@rule("torch.broadcast_tensors")
def broadcast_tensors(op: Op, *tensors: Tensor) -> Value:
    shape = broadcast(op, *tensors)
    return tuple(op.view(tensor, shape) for tensor in tensors)


@rule("torch.broadcast_shapes")
def broadcast_shapes(op: Op, *shapes: Value) -> Value:
    if not is_exact(shapes):
        return (Variadic(),)
    given = [to_shape(op, shape) for shape in shapes]
    return broadcast_all(op, given, "cannot broadcast the shapes {}", given)


def _vectors(op: Op, given: Value) -> tuple[list[Tensor], list[Dim]]:
    """The tensors that span a grid, and their lengths."""
    items = (given,) if isinstance(given, Tensor) else as_items(given)
    if not items or not is_exact(items):
        raise Undetermined
    tensors = [to_tensor(op, item) for item in items]
    for tensor in tensors:
        if len(plain(tensor.shape)) > 1:
            op.fail(Code.SHAPE, "expects vectors, got {}", tensor)
    op.same_dtype(*tensors)
    return tensors, [merged(op, tensor.shape) for tensor in tensors]


@rule("torch.meshgrid")
def meshgrid(op: Op, *tensors: Value, indexing: Value = None) -> Value:
    vectors, sizes = _vectors(op, listed(tensors, None))
    if indexing == "xy":
        sizes[:2] = sizes[1::-1]
    elif indexing not in (None, "ij"):
        sizes[:2] = unknown_dims(len(sizes[:2]))
    return tuple(op.view(vector, tuple(sizes)) for vector in vectors)


@rule("torch.cartesian_prod")
def cartesian_prod(op: Op, *tensors: Value) -> Tensor:
    vectors, sizes = _vectors(op, tensors)
    rows = merged(op, tuple(sizes))
    return op.result((rows, Dim.of(len(sizes))) if sizes[1:] else (rows,), op.same_dtype(*vectors))


@rule("torch.combinations")
def combinations(op: Op, input: Tensor, r: int = 2, with_replacement: bool = False) -> Tensor:
    (size,) = op.rank(input, 1)
    if r == 0:
        return op.result((Dim.of(0),), input.dtype).with_grad(False)
    if not 0 < r <= MAX_DEGREE:
        raise Undetermined
    step = 1 if with_replacement else -1
    count = product(size + step * i for i in range(r)) // math.factorial(r)
    return op.result((count, Dim.of(r)), input.dtype)
