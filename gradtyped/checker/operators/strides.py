"""The order of a tensor's axes in memory, as far as it makes a view or a write fail."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from gradtyped.checker.operators.op import Op
from gradtyped.checker.sizes.bounds import at_least
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.shapes import Shape, Variadic, element_count, plain
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.findings import Need
from gradtyped.checker.values.tensors import REPEATED, ROW_MAJOR, Strides, Tensor


def _places(tensor: Tensor, count: int) -> Sequence[int | None]:
    """For each of the `count` items of the tensor's shape."""
    strides = tensor.history.strides
    places = () if strides is None else range(count) if strides.places is None else strides.places
    return places if len(places) == count else (None,) * count


def _is_long(op: Op, size: object) -> bool:
    """Whether a size is meant to exceed 1. A variable is, but an unknown axis may be a 1."""
    if not isinstance(size, Dim):
        return False
    solved = op.facts.size(size)
    if solved.constant is not None:
        return solved.constant > 1
    is_a_variable = solved.symbol is not None and solved.symbol.minimum is None
    return size.is_batch or solved.is_known or is_a_variable or at_least(solved, 2)


def _is_one(op: Op, size: object) -> bool:
    return isinstance(size, Dim) and op.facts.size(size) == 1


def _made(places: Sequence[int | None], gaps: frozenset[int], is_dense: bool) -> Strides | None:
    return Strides(tuple(places), gaps, is_dense) if any(p is not None for p in places) else None


def is_row_major(op: Op, tensor: Tensor) -> bool:
    """Whether its axes lie in memory in their own order, with or without gaps."""
    strides = tensor.history.strides
    if strides is None or strides.places is None:
        return strides is not None
    pairs = zip(_places(tensor, len(tensor.shape)), tensor.shape, strict=True)
    order = [place for place, size in pairs if not _is_one(op, size)]
    known = [place for place in order if place is not None and place != REPEATED]
    return order == sorted(known)


def is_contiguous(op: Op, tensor: Tensor) -> bool:
    strides = tensor.history.strides
    return strides is not None and strides.is_dense and is_row_major(op, tensor)


def rearranged(tensor: Tensor, shape: Shape, axes: Sequence[int | None]) -> Strides | None:
    """Of a view whose axes are these of `shape`. None is a new one, and the rest have size 1."""
    strides, places = tensor.history.strides, _places(tensor, len(shape))
    moved = [None if axis is None else places[axis] for axis in axes]
    return strides and _made(moved, strides.gaps, strides.is_dense)


class Part(NamedTuple):
    axis: int | None  # None for a new one.
    length: Dim | Variadic | None  # None for one element without the axis.
    has_step: bool = False


def cut(op: Op, tensor: Tensor, shape: Shape, parts: Sequence[Part]) -> Strides | None:
    """Of a view that takes a part of each item of `shape`."""
    strides, places = tensor.history.strides, _places(tensor, len(shape))
    if strides is None:
        return None
    gaps, is_dense, kept = set(strides.gaps), strides.is_dense, []
    for axis, length, has_step in parts:
        place = None if axis is None else places[axis]
        kept += [] if length is None else [place]
        if axis is None or not isinstance(size := shape[axis], Dim) or length is size:
            continue
        is_dense = False
        is_shorter = (
            at_least(op.facts.size(size - length), 1)
            if isinstance(length, Dim)
            else _is_long(op, size)
        )
        if has_step:  # The steps may come out even with the next row.
            gaps -= {place}
        elif is_shorter and place is not None and place != REPEATED:
            gaps.add(place)
    return _made(kept, frozenset(gaps), is_dense)


def along(op: Op, tensor: Tensor, dim: int | None, length: Dim | None) -> Strides | None:
    """Of a view that takes a part of one axis."""
    if dim is None or tensor.history.strides is None or not tensor.shape:
        return None
    shape, (position,) = op.axes(tensor, [dim])
    parts = [Part(i, length if i == position else size) for i, size in enumerate(shape)]
    return cut(op, tensor, shape, parts)


def expanded(op: Op, tensor: Tensor, shape: Shape) -> Strides | None:
    if tensor.rank is None or len(plain(shape)) != len(shape) or len(shape) < tensor.rank:
        return None
    added = len(shape) - tensor.rank
    sizes = *(Dim.of(1),) * added, *tensor.shape
    places = *(None,) * added, *_places(tensor, tensor.rank)
    grown = [
        REPEATED if _is_one(op, old) and not _is_one(op, new) else place
        for old, new, place in zip(sizes, shape, places, strict=True)
    ]
    strides = tensor.history.strides
    return _made(grown, strides.gaps if strides else frozenset(), False)


def regrouped(op: Op, tensor: Tensor) -> Strides | None:
    """Of a view or a copy of all the elements in their order."""
    if not is_row_major(op, tensor):
        return None
    return ROW_MAJOR._replace(is_dense=is_contiguous(op, tensor))


def copied(op: Op, tensor: Tensor, *, is_dense: bool) -> Strides | None:
    """Of a tensor that takes over the order of the axes."""
    if is_row_major(op, tensor):
        return ROW_MAJOR._replace(is_dense=is_dense)
    places = _places(tensor, len(tensor.shape))
    pairs = zip(places, tensor.shape, strict=True)
    is_known = all(p not in (None, REPEATED) or _is_one(op, size) for p, size in pairs)
    return _made(places, frozenset(), is_dense) if is_known else None


def of_elementwise(op: Op, result: Tensor, operands: Sequence[Tensor]) -> Strides | None:
    """The first operand decides wherever it is not stretched."""
    deciding = [t for t in operands if t.rank is None or sum(size != 1 for size in t.shape) > 1]
    if not deciding or deciding[0].history.strides is None:
        return None
    first = op.run.sharpened(deciding[0])
    if op.facts.shape(first.shape) == op.facts.shape(result.shape):
        return copied(op, first, is_dense=True)
    return ROW_MAJOR if all(is_row_major(op, tensor) for tensor in deciding) else None


def check_view(op: Op, tensor: Tensor, shape: Shape) -> None:
    """A view can merge two axes only if one follows the other in memory without a gap."""
    strides = tensor.history.strides
    if strides is None or strides.places is None or len(strides.places) != len(tensor.shape):
        return
    axes = [i for i, size in enumerate(tensor.shape) if not _is_one(op, size)]
    long = {strides.places[i] for i in axes if _is_long(op, tensor.shape[i])}
    for i, j in pairwise(axes):
        outer, inner = strides.places[i], strides.places[j]
        if REPEATED in (outer, inner):
            are_apart = outer != inner
        elif outer is None or inner is None:
            continue
        else:
            between = set(range(outer + 1, inner))
            are_apart = outer > inner or bool(between & long or {*between, inner} & strides.gaps)
        are_long = _is_long(op, tensor.shape[i]) and _is_long(op, tensor.shape[j])
        if are_apart and are_long and _merges_at(op, tensor.shape[:j], shape):
            message = "cannot view {} as {}, since its dims {} and {} lie apart in memory: "
            op.fail(Code.LAYOUT, f"{message}use reshape", tensor, shape, i, j, need=Need.FIT_OR_ONE)


def _merges_at(op: Op, front: Shape, shape: Shape) -> bool:
    """Whether the axes `front` of a tensor end inside one axis of its view."""
    end = op.facts.size(element_count(front))
    ends = [op.facts.size(element_count(shape[:count])) for count in range(len(shape) + 1)]
    return any(_exceeds(op, end, low) and _exceeds(op, high, end) for low, high in pairwise(ends))


def _exceeds(op: Op, a: Dim, b: Dim) -> bool:
    if a.constant is not None and b.constant is not None:
        return a.constant > b.constant
    if b == 0 or (ratio := a // b) * b != a:
        return False
    return _is_long(op, ratio) or any(symbol.is_batch for symbol in ratio.symbols)


def check_distinct(op: Op, tensor: Tensor) -> None:
    """Of a tensor that is written element by element."""
    pairs = zip(_places(tensor, len(tensor.shape)), tensor.shape, strict=True)
    if any(place == REPEATED and not _is_one(op, size) for place, size in pairs):
        message = "writes to {}, which was expanded, so that its elements share memory: "
        op.fail(Code.LAYOUT, f"{message}use repeat, or clone it", tensor, need=Need.WRITE)
