"""`x[index]` and `x[index] = value`: basic and advanced indexing."""

from typing import NamedTuple

from gradtyped.checker.broadcasting import broadcast_all, broadcast_to
from gradtyped.checker.diagnostics import Code
from gradtyped.checker.op import Op, Undetermined
from gradtyped.checker.promotion import INDEX, UINT8
from gradtyped.checker.rules.registry import rule, to_size, to_tensor
from gradtyped.checker.rules.reshape import inserted_axis
from gradtyped.checker.sizes.bounds import at_least
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.shapes import Dims, Shape, Variadic, plain, with_one_run
from gradtyped.checker.tensors import Tensor
from gradtyped.checker.values import List, Range, Value, as_items, is_exact
from gradtyped.types.dtypes import BOOL, INTEGER


class Pick(NamedTuple):
    """An advanced index: the shape of what it picks, and for a mask the axes that it covers."""

    shape: Shape
    mask: Dims | None = None


Step = Dim | slice | Pick | None


@rule("Tensor.__getitem__")
def get_item(op: Op, self: Tensor, index: Value) -> Value:
    try:
        shape, copies = _indexed(op, self, index)
    except _UnknownIndex:
        return op.view(self, None)
    return op.result(shape, self.dtype, [self]) if copies else op.view(self, shape)


@rule("Tensor.__setitem__")
def set_item(op: Op, self: Tensor, index: Value, value: Value) -> None:
    shape, _copies = _indexed(op, self, index)
    if not isinstance(value, Tensor):
        return
    value = to_tensor(op, value)
    source = value.shape
    while source and isinstance(first := source[0], Dim) and (first == 1 or not first.is_known):
        source = source[1:]  # torch drops leading 1s.
    message = "cannot store {} in a part of shape {}"
    broadcast_to(op, source, shape, message, value, shape)


def sliced(op: Op, size: Dim, index: slice) -> Dim:
    """The length of a slice. A bound that may or may not fit is required to."""
    start, stop, step = (op.run.current(part) for part in (index.start, index.stop, index.step))
    if start is None and stop is None and step is None:
        return size
    stride = Dim.of(1) if step is None else to_size(op, step)
    op.at_least(stride, 1, "needs a positive step, got {}", stride)
    low = Dim.of(0) if start is None else _position(op, size, to_size(op, start))
    high = size if stop is None else _position(op, size, to_size(op, stop))
    if at_least(op.facts.size(low - high), 0):
        return Dim.of(0) if (low - high).constant is not None else Dim.unknown()
    length = high if low == 0 else high - low
    return length if stride == 1 else length.ceil_div(stride)


def _position(op: Op, size: Dim, bound: Dim) -> Dim:
    solved, whole = op.facts.size(bound), op.facts.size(size)
    if solved.terms and all(factor < 0 for factor in solved.terms.values()):
        return Dim.of(0) if at_least(-solved - whole, 1) else size + bound
    if at_least(solved - whole, 1):
        return size
    return bound


class _UnknownIndex(Undetermined):
    pass


def _indexed(op: Op, tensor: Tensor, index: Value) -> tuple[Shape, bool]:
    """The shape of the selected part, and whether it is a copy."""
    items = index if isinstance(index, tuple) else (index,)
    if isinstance(index, List) and not all(isinstance(item, int | Dim) for item in index.items):
        raise _UnknownIndex  # torch reads some lists as tuples.
    if not is_exact(items) or sum(item is ... for item in items) > 1:
        raise _UnknownIndex
    gap = next((i for i, item in enumerate(items) if item is ...), len(items))
    front, back = ([_step(op, item) for item in part] for part in (items[:gap], items[gap + 1 :]))
    first, last = (sum(map(_width, part)) for part in (front, back))
    shape = op.facts.expose(tensor.shape, first, last)
    if len(shape) < first + last:
        op.fail(Code.SHAPE, "has {} indices, too many for {}", first + last, tensor)
    middle = shape[first : len(shape) - last]
    parts = [
        *_apply(op, tensor, front, plain(shape[:first])),
        *middle,
        *_apply(op, tensor, back, plain(shape[len(shape) - last :])),
    ]
    picks = [i for i, part in enumerate(parts) if isinstance(part, Pick)]
    kept = tuple(part for part in parts if not isinstance(part, Pick))
    if not picks:
        return kept, False
    shapes = [part.shape for part in parts if isinstance(part, Pick)]
    picked = broadcast_all(op, shapes, "cannot broadcast the indices {}", shapes)
    between = parts[picks[0] : picks[-1]]
    if any(isinstance(part, Variadic) for part in between):
        raise _UnknownIndex
    # Indices that other axes separate put their result first.
    at = picks[0] if all(isinstance(part, Pick) for part in between) else 0
    return with_one_run((*kept[:at], *picked, *kept[at:])), True


def _step(op: Op, item: Value) -> Step:
    item = op.run.current(item)
    if item is None or isinstance(item, slice):
        return item
    if isinstance(item, int | Dim) and not isinstance(item, bool):
        return to_size(op, item)
    if isinstance(item, Range):
        return Pick((item.length,))
    elements = as_items(item)
    if elements is not None and all(type(element) in (int, Dim) for element in elements):
        return Pick((Dim.of(len(elements)),))
    if not isinstance(item, Tensor):
        raise _UnknownIndex
    index = to_tensor(op, item)
    dtype = op.dtype_in(
        index, INDEX | BOOL | UINT8 if index.shape else INTEGER | BOOL, "an int or bool index"
    )
    if dtype <= BOOL | UINT8 and index.rank:
        return Pick((Dim.unknown(),), plain(index.shape))
    # An `Integer` index could in principle be a uint8 mask, which nobody means by it.
    if dtype & BOOL or dtype == UINT8:
        raise _UnknownIndex
    return Pick(index.shape) if index.shape else Dim.unknown(minimum=None)


def _width(step: Step) -> int:
    if isinstance(step, Pick) and step.mask is not None:
        return len(step.mask)
    return 0 if step is None else 1


def _apply(op: Op, tensor: Tensor, steps: list[Step], dims: Dims) -> list[Dim | Pick]:
    parts: list[Dim | Pick] = []
    for step in steps:
        own, dims = dims[: _width(step)], dims[_width(step) :]
        if step is None:
            parts.append(inserted_axis())
        elif isinstance(step, slice):
            parts.append(sliced(op, own[0], step))
        elif isinstance(step, Pick):
            for size, covered in zip(own, step.mask or (), strict=False):
                op.equal(
                    size, covered, "cannot index {} with a mask of shape {}", tensor, step.mask
                )
            parts.append(step)
        else:
            message = "has the index {}, outside a dim of size {} in {}"
            op.at_least(own[0], step + 1, message, step, own[0], tensor)
            op.at_least(own[0], -step, message, step, own[0], tensor)
    return parts
