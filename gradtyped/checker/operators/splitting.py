"""Cutting a tensor into pieces, and taking one piece or a set of windows."""

from collections.abc import Sequence
from itertools import pairwise

from gradtyped.checker.operators.arguments import (
    blurred,
    ceiling,
    known_int,
    located,
    replaced,
    resized,
    size_along,
)
from gradtyped.checker.operators.indexing import check_index, part_of, sliced
from gradtyped.checker.operators.op import Op
from gradtyped.checker.operators.registry import rule, to_size
from gradtyped.checker.operators.strides import along
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.shapes import Shape, Variadic, plain
from gradtyped.checker.values.core import Items, Repeat, Value, as_items, is_exact
from gradtyped.checker.values.tensors import Tensor

# More pieces than this are described by what they have in common.
MAX_PIECES = 64


def _pieces(op: Op, tensor: Tensor, dim: Value, sizes: Sequence[Dim]) -> Items:
    return tuple(_part(op, tensor, dim, size, is_piece=True) for size in sizes)


def _part(op: Op, tensor: Tensor, dim: Value, size: Dim | None, *, is_piece: bool) -> Tensor:
    """A view of `size` elements along an axis, or with None of one element without the axis."""
    shape = _without_axis(op, tensor, dim) if size is None else resized(op, tensor, dim, size)
    order = shape and along(op, tensor, known_int(op, dim), size)
    part = op.alias(tensor, shape, order or None, is_piece)
    return part if size is not None or tensor.layout == "strided" else part.with_layout(None)


def _many(
    op: Op, tensor: Tensor, dim: Value, count: Dim | None = None, size: Dim | None = None
) -> Items:
    """`count` pieces of one size, or of sizes that are unknown and may differ."""
    known = None if count is None else op.facts.size(count).constant
    if known is not None and 0 <= known <= MAX_PIECES:
        return _pieces(op, tensor, dim, [size or Dim.unknown() for _ in range(known)])
    shape = resized(op, tensor, dim, size or Dim.varying())
    if shape is not None and known_int(op, dim) is None:
        shape = tuple(Dim.varying() for _ in shape)
    return (Repeat((op.view(tensor, shape),), count),)


def _length(op: Op, tensor: Tensor, dim: Value) -> Dim:
    op.leading(tensor, int(not tensor.shape))
    return size_along(op, tensor, dim)


@rule("torch.split", "torch.unsafe_split", "torch.split_copy")
def split(op: Op, tensor: Tensor, split_size_or_sections: Value, dim: Value = 0) -> Value:
    if not isinstance(split_size_or_sections, int | Dim):
        return split_with_sizes(op, tensor, split_size_or_sections, dim)
    size, step = _length(op, tensor, dim), to_size(op, split_size_or_sections).plain()
    if size == 0:
        return _pieces(op, tensor, dim, [size])
    op.at_least(step, 1, "needs a positive size, got {}", step)
    return _steps(op, tensor, dim, size, step)


@rule("Tensor.split")
def split_method(op: Op, self: Tensor, split_size: Value, dim: Value = 0) -> Value:
    return split(op, self, split_size, dim)


def _steps(op: Op, tensor: Tensor, dim: Value, size: Dim, step: Dim) -> Items:
    """Pieces of size `step`, and a last one with what is left."""
    whole, solved = op.facts.size(size), op.facts.size(step)
    count = ceiling(whole, solved)
    if op.facts.size(count * solved) == whole:
        return _many(op, tensor, dim, count, step)
    for parts in range(2, 9) if whole.constant is None else ():
        if solved == whole // parts:  # Code that cuts in this way means nothing to be left.
            return _many(op, tensor, dim, Dim.of(parts), step)
    if count.constant is None or count.constant > MAX_PIECES:
        return _many(op, tensor, dim, count)
    return _pieces(op, tensor, dim, [step] * (count.constant - 1) + [size - step * (count - 1)])


@rule("torch.split_with_sizes", "torch.split_with_sizes_copy", "torch.unsafe_split_with_sizes")
def split_with_sizes(op: Op, input: Tensor, split_sizes: Value, dim: Value = 0) -> Value:
    size = _length(op, input, dim)
    match as_items(split_sizes):
        case (Repeat(items=(int() | Dim() as each,), count=count, optional=False),):
            step = Dim.of(each)
            return _many(op, input, dim, count, None if step.is_varying else step)
        case tuple(items) if is_exact(items):
            sizes = tuple(to_size(op, item).plain() for item in items)
            for piece in sizes:
                op.at_least(piece, 0, "cannot make a piece of the negative size {}", piece)
            message = "cannot split a dim of size {} into {} in {}"
            op.equal(size, sum(sizes, Dim.of(0)), message, size, sizes, input)
            return _pieces(op, input, dim, sizes)
    return _many(op, input, dim)


@rule("torch.chunk", "torch.unsafe_chunk")
def chunk(op: Op, input: Tensor, chunks: Dim, dim: Value = 0) -> Value:
    """A symbolic size is required to be large enough to make as many chunks as are asked for."""
    size = op.facts.size(_length(op, input, dim))
    op.at_least(chunks, 1, "needs at least one chunk, got {}", chunks)
    step, count = ceiling(size, op.facts.size(chunks)), known_int(op, chunks)
    if op.facts.size(step * chunks) == size:
        return _many(op, input, dim, chunks, step)
    if count is None or count > MAX_PIECES:
        return _many(op, input, dim)
    if size.constant is not None:
        return _steps(op, input, dim, size, step)
    if known_int(op, dim) is None:
        return _many(op, input, dim, chunks)
    return _pieces(op, input, dim, [step] * (count - 1) + [size - step * (count - 1)])


@rule("torch.tensor_split")
def tensor_split(op: Op, input: Tensor, indices_or_sections: Value, dim: Value = 0) -> Value:
    size, cuts = _length(op, input, dim), as_items(indices_or_sections)
    if cuts is not None and is_exact(cuts):
        bounds = pairwise((None, *cuts, None))
        return _pieces(op, input, dim, [sliced(op, size, slice(*pair)) for pair in bounds])
    if isinstance(indices_or_sections, Tensor) and indices_or_sections.rank == 1:
        return _many(op, input, dim, plain(indices_or_sections.shape)[0] + 1)
    if not isinstance(indices_or_sections, int | Dim):
        return _many(op, input, dim)
    sections = to_size(op, indices_or_sections)
    op.at_least(sections, 1, "needs at least one section, got {}", sections)
    count = known_int(op, sections)
    if count is None or count > MAX_PIECES or known_int(op, dim) is None:
        return _many(op, input, dim, sections)
    return _pieces(op, input, dim, [(size + i) // count for i in reversed(range(count))])


def _even_split(op: Op, tensor: Tensor, sections: Value, dim: int) -> Value:
    op.leading(tensor, dim + 1)
    if isinstance(sections, int | Dim):
        op.at_least(sections, 1, "needs at least one section, got {}", sections)
        message = "cannot split dim {} of {} into {} equal parts"
        size = op.divide(size_along(op, tensor, dim), sections, message, dim, tensor, sections)
        return _many(op, tensor, dim, Dim.of(sections), size)
    return tensor_split(op, tensor, sections, dim)


@rule("torch.vsplit")
def vsplit(op: Op, input: Tensor, indices_or_sections: Value) -> Value:
    op.leading(input, 2)
    return _even_split(op, input, indices_or_sections, 0)


@rule("torch.hsplit")
def hsplit(op: Op, input: Tensor, indices_or_sections: Value) -> Value:
    if input.rank is None and len(plain(input.shape)) < 2:
        return _many(op, input, None)
    return _even_split(op, input, indices_or_sections, int(len(input.shape) > 1))


@rule("torch.dsplit")
def dsplit(op: Op, input: Tensor, indices_or_sections: Value) -> Value:
    return _even_split(op, input, indices_or_sections, 2)


def _without_axis(op: Op, tensor: Tensor, dim: Value) -> Shape | None:
    found = located(op, tensor, dim)
    return blurred(tensor, -1) if found is None else replaced(*found)


@rule("torch.unbind", "torch.unbind_copy")
def unbind(op: Op, input: Tensor, dim: Value = 0) -> Value:
    size, shape = _length(op, input, dim), _without_axis(op, input, dim)
    count = known_int(op, size)
    if count is not None and count <= MAX_PIECES:
        return tuple(_part(op, input, dim, None, is_piece=True) for _ in range(count))
    return (Repeat((part_of(op, input, shape),), size),)


@rule("torch.select", "torch.select_copy")
def select(op: Op, input: Tensor, dim: Value, index: Dim) -> Tensor:
    check_index(op, input, _length(op, input, dim), index)
    return _part(op, input, dim, None, is_piece=False)


@rule("torch.narrow", "torch.narrow_copy")
def narrow(op: Op, input: Tensor, dim: Value, start: Dim, length: Dim) -> Tensor:
    size = _length(op, input, dim)
    message = "cannot take {} elements from {} on in a dim of size {} of {}"
    offset = known_int(op, start)
    # A negative start counts from the end, so only a known one tells how much room there is.
    room = size if offset is None else size - offset if offset >= 0 else Dim.of(-offset)
    for larger, smaller in (length, Dim.of(0)), (room, length), (size, room):
        op.at_least(larger, smaller, message, length, start, size, input)
    return _part(op, input, dim, length.plain(), is_piece=False)


@rule("Tensor.unfold", "torch.unfold_copy")
def unfold(op: Op, input: Tensor, dimension: Value, size: Dim, step: Dim) -> Tensor:
    whole = size_along(op, input, dimension)
    op.at_least(whole, size, "has a window of {}, longer than its dim of {}", size, input)
    op.at_least(step, 1, "needs a positive step, got {}", step)
    shape = resized(op, input, dimension, (whole - size) // step + 1)
    return op.view(input, (*((Variadic(),) if shape is None else shape), size.plain()))


@rule("torch.select_scatter")
def select_scatter(op: Op, input: Tensor, src: Tensor, dim: Value, index: Dim) -> Tensor:
    return embedded(op, input, select(op, input, dim, index).shape, src)


@rule("torch.slice_scatter")
def slice_scatter(
    op: Op,
    input: Tensor,
    src: Tensor,
    dim: Value = 0,
    start: Value = None,
    end: Value = None,
    step: Value = None,
) -> Tensor:
    length = sliced(op, _length(op, input, dim), slice(start, end, step))
    return embedded(op, input, op.view(input, resized(op, input, dim, length)).shape, src)


def embedded(op: Op, tensor: Tensor, part: Shape, source: Tensor) -> Tensor:
    """A copy of the tensor in which `source` takes the place of a part."""
    op.same_shape(part, source.shape, "cannot store {} in a part of shape {}", source, part)
    return op.result(tensor.shape, tensor.dtype)
