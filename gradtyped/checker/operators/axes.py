"""Moving, adding and dropping axes."""

from collections.abc import Sequence

from gradtyped.checker.operators.arguments import (
    blurred,
    check_axes,
    known_int,
    known_ints,
    located,
    with_new_axis,
)
from gradtyped.checker.operators.op import Op, Undetermined
from gradtyped.checker.operators.registry import rule, to_tensor
from gradtyped.checker.operators.reshape import inserted_axis
from gradtyped.checker.operators.strides import rearranged, regrouped
from gradtyped.checker.operators.wrong_axes import note_bare_squeeze
from gradtyped.checker.sizes.bounds import at_least
from gradtyped.checker.sizes.dims import ONE_IF_SQUEEZED, Dim
from gradtyped.checker.sizes.shapes import Shape, Variadic, plain, split, unknown_dims, with_one_run
from gradtyped.checker.state.codes import Code
from gradtyped.checker.values.core import Value, as_items, is_exact
from gradtyped.checker.values.tensors import ROW_MAJOR, Strides, Tensor


def listed(arguments: tuple[Value, ...], keyword: Value) -> Value:
    """Ints that are given one by one, as one sequence or by keyword."""
    if keyword is not None:
        return keyword
    return arguments[0] if len(arguments) == 1 and is_exact(arguments) else arguments


def _moved(op: Op, tensor: Tensor, shape: Shape | None, order: Strides | None = None) -> Tensor:
    """Moving axes turns a layout compressed by rows into one compressed by columns."""
    result = op.alias(tensor, shape if tensor.shape else (), order)
    return result if tensor.layout in ("strided", "sparse_coo") else result.with_layout(None)


def _permuted(op: Op, tensor: Tensor, shape: Shape, axes: Sequence[int]) -> Tensor:
    return _moved(op, tensor, tuple(shape[i] for i in axes), rearranged(tensor, shape, axes))


@rule("torch.transpose", "torch.transpose_copy", "torch.swapdims", "torch.swapaxes")
def transpose(op: Op, input: Tensor, dim0: Value, dim1: Value) -> Tensor:
    first, second = known_int(op, dim0), known_int(op, dim1)
    if first is None or second is None:
        return _moved(op, input, blurred(input))
    if input.rank is None and (first < 0) != (second < 0):
        before, _, after = split(input.shape)
        if max(first, second) >= len(before) or -min(first, second) > len(after):
            return _moved(op, input, _swapped_ends(input, max(first, second), min(first, second)))
    shape, (i, j) = op.axes(input, [first, second])
    return _permuted(op, input, shape, [{i: j, j: i}.get(k, k) for k in range(len(shape))])


def _swapped_ends(tensor: Tensor, front: int, back: int) -> Shape:
    """The dims of an unknown rank that neither axis can be, however short the run is."""
    before, _, after = split(tensor.shape)
    least = max(len(before) + len(after), front + 1, -back)
    head = (d if front != i < least + back else Dim.unknown() for i, d in enumerate(before))
    tail = (
        d if back != i > front - least else Dim.unknown() for i, d in enumerate(after, -len(after))
    )
    return (*head, Variadic(), *tail)


@rule("torch.t", "torch.t_copy")
def transpose_matrix(op: Op, input: Tensor) -> Tensor:
    if len(plain(input.shape)) > 2:
        op.fail(Code.SHAPE, "expects a tensor of rank 2 at most, got {}", input)
    if len(plain(input.shape)) == 2:
        return _permuted(op, input, op.rank(input, 2), (1, 0))
    return reverse_axes(op, input)


@rule("Tensor.@T")
def reverse_axes(op: Op, self: Tensor) -> Tensor:
    if self.rank is not None:
        return _permuted(op, self, self.shape, range(self.rank)[::-1])
    return _moved(
        op, self, tuple(d if isinstance(d, Dim) else Variadic() for d in self.shape[::-1])
    )


@rule("Tensor.@H")
def hermitian(op: Op, self: Tensor) -> Tensor:
    if self.rank:
        op.rank(self, 2)
    return reverse_axes(op, self)


@rule("Tensor.@mT", "Tensor.@mH", "torch.adjoint")
def transpose_last(op: Op, input: Tensor) -> Tensor:
    if not input.shape:
        return op.view(input, ())
    batch, matrix = op.trailing(input, 2)
    count = len(batch)
    return _permuted(op, input, (*batch, *matrix), [*range(count), count + 1, count])


@rule("torch.permute", "torch.permute_copy")
def permute(op: Op, input: Tensor, *order: Value, dims: Value = None) -> Tensor:
    given = listed(order, dims)
    items = (given,) if isinstance(given, int | Dim) else as_items(given)
    if items is None or not is_exact(items):
        return _moved(op, input, blurred(input))
    message = "expects a tensor of rank {}, got {}"
    sizes = op.with_rank(input, len(items), message, len(items), input)
    found = located(op, input.with_shape(sizes), items)
    if found is None:
        return _moved(op, input, unknown_dims(len(items)))
    return _permuted(op, input, sizes, found[1])


@rule("torch.movedim", "torch.moveaxis")
def movedim(op: Op, input: Tensor, source: Value, destination: Value) -> Tensor:
    old, new = known_ints(op, source), known_ints(op, destination)
    if old is None or new is None:
        return _moved(op, input, blurred(input))
    if len(old) != len(new):
        op.fail(Code.SHAPE, "cannot move the dims {} to the places {}", old, new)
    if input.rank is None and len(old) == 1:
        before, size, after = op.axis(input, old[0])
        rest = Tensor((*before, *after))
        return _moved(op, input, with_new_axis(op, rest, new[0], size))
    taken, places = (located(op, input, d) if input.rank is not None else None for d in (old, new))
    if taken is None or places is None:
        return _moved(op, input, None)
    axes = [axis for axis in range(len(taken[0])) if axis not in taken[1]]
    for place, position in sorted(zip(places[1], taken[1], strict=True)):
        axes.insert(place, position)
    return _permuted(op, input, taken[0], axes)


@rule("torch.unsqueeze", "torch.unsqueeze_copy")
def unsqueeze(op: Op, input: Tensor, dim: Value) -> Tensor:
    shape, at = with_new_axis(op, input, dim, inserted_axis()), known_int(op, dim)
    if shape is None or at is None or input.history.strides == ROW_MAJOR:
        return op.alias(input, shape, regrouped(op, input))
    axes: list[int | None] = [*range(len(shape) - 1)]
    axes.insert(at % len(shape), None)
    return op.alias(input, shape, rearranged(input, shape[1:], axes))


@rule("torch.squeeze", "torch.squeeze_copy")
def squeeze(op: Op, input: Tensor, *dims: Value, dim: Value = None) -> Tensor:
    if not dims and dim is None:
        note_bare_squeeze(op, input)
    everything = input.shape, [*range(len(input.shape))]
    found = located(op, input, listed(dims, dim)) if dims or dim is not None else everything
    if found is None or not input.shape:
        return op.view(input, None if input.shape else ())
    shape, positions = found
    kept = [_squeezed(op, size) if i in positions else (size,) for i, size in enumerate(shape)]
    axes = [i for i, part in enumerate(kept) if part]
    is_certain = all(kept[i][0] is shape[i] for i in axes)
    order = rearranged(input, shape, axes) if is_certain else regrouped(op, input)
    return op.alias(input, with_one_run(tuple(size for part in kept for size in part)), order)


def _squeezed(op: Op, axis: Dim | Variadic) -> Shape:
    """An axis that may or may not have size 1 leaves a run."""
    if isinstance(axis, Dim):
        size = op.facts.size(axis)
        if size == 1 or (size.symbol and size.symbol.owner is ONE_IF_SQUEEZED):
            return ()
        if size == 0 or at_least(size, 2) or (op.run.inquiry.has_long_axes and size.is_known):
            return (axis,)
    return (Variadic(),)


def with_least_rank(op: Op, tensor: Tensor, rank: int) -> Tensor:
    """What `atleast_1d`, `atleast_2d` and `atleast_3d` make of a tensor."""
    shape = tensor.shape
    if len(plain(shape)) >= rank:
        return op.view(tensor, shape)
    if tensor.rank is None:
        return op.view(tensor, None)
    shape = (*(inserted_axis() for _ in range(min(rank, 2) - len(shape))), *shape)
    return op.view(tensor, (*shape, inserted_axis()) if rank == 3 else shape)


def _register_least_rank(rank: int) -> None:
    @rule(f"torch.atleast_{rank}d")
    def atleast(op: Op, *tensors: Value) -> Value:
        given = listed(tensors, None)
        if isinstance(given, Tensor):
            return with_least_rank(op, to_tensor(op, given), rank)
        items = as_items(given)
        if items is None or not is_exact(items):
            raise Undetermined
        return tuple(with_least_rank(op, to_tensor(op, item), rank) for item in items)


for _rank in 1, 2, 3:
    _register_least_rank(_rank)


@rule("torch.flip")
def flip(op: Op, input: Tensor, *axes: Value, dims: Value = None) -> Tensor:
    check_axes(op, input, listed(axes, dims))
    return op.result(input.shape, input.dtype)


@rule("torch.fliplr")
def flip_columns(op: Op, input: Tensor) -> Tensor:
    op.leading(input, 2)
    return op.result(input.shape, input.dtype)


@rule("torch.flipud")
def flip_rows(op: Op, input: Tensor) -> Tensor:
    op.leading(input, 1)
    return op.result(input.shape, input.dtype)


@rule("torch.roll")
def roll(op: Op, input: Tensor, shifts: Value, dims: Value = None) -> Tensor:
    axes, steps = known_ints(op, dims), known_ints(op, shifts)
    if axes and steps and len(axes) != len(steps):
        op.fail(Code.SHAPE, "needs a shift for each dim, got {} for {}", steps, axes)
    for axis in axes or ():
        check_axes(op, input, axis)
    return op.result(input.shape, input.dtype)


@rule("torch.rot90")
def rot90(op: Op, input: Tensor, k: Value = 1, dims: Value = (0, 1)) -> Tensor:
    turns, plane = known_int(op, k), known_ints(op, dims)
    if plane is not None and len(plane) != 2:
        op.fail(Code.SHAPE, "expects two dims to rotate in, got {}", plane)
    found = located(op, input, plane)
    if turns is not None and turns % 2 == 0:
        return op.result(input.shape, input.dtype)
    if found is None or plane is None:
        return op.result(blurred(input), input.dtype)
    if turns is not None:
        return op.result(transpose(op, input, *plane).shape, input.dtype)
    shape, positions = found
    either = (Dim.unknown() if i in positions else size for i, size in enumerate(shape))
    return op.result(tuple(either), input.dtype)
