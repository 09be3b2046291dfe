"""`x[index]` and `x[index] = value`: basic and advanced indexing."""

from contextlib import suppress
from itertools import takewhile
from types import NoneType
from typing import NamedTuple

from gradtyped.checker.operators import graphs, strides
from gradtyped.checker.operators.arguments import ceiling, is_empty, length_of
from gradtyped.checker.operators.broadcasting import broadcast_all, broadcast_to
from gradtyped.checker.operators.literals import element_type, literal
from gradtyped.checker.operators.op import Op, Undetermined
from gradtyped.checker.operators.promotion import INDEX, UINT8
from gradtyped.checker.operators.registry import check_ints, rule, to_size, to_tensor
from gradtyped.checker.operators.reshape import inserted_axis
from gradtyped.checker.sizes.bounds import at_least
from gradtyped.checker.sizes.dims import SAMPLE_INDEX, Counter, Dim, Kind, extreme
from gradtyped.checker.sizes.shapes import Dims, Shape, Variadic, plain, rank_of, with_one_run
from gradtyped.checker.sizes.verdicts import Verdict
from gradtyped.checker.state.codes import Code
from gradtyped.checker.values.arrays import Array
from gradtyped.checker.values.core import (
    MAIN_INPUT,
    Items,
    List,
    Range,
    Repeat,
    Unknown,
    Value,
    as_items,
    is_exact,
)
from gradtyped.checker.values.outside import was_moved
from gradtyped.checker.values.reach import count_in
from gradtyped.checker.values.tensors import Strides, Tensor
from gradtyped.types.dtypes import BOOL, INTEGER


class Pick(NamedTuple):
    """An advanced index: the shape of what it picks, and for a mask the axes that it covers."""

    shape: Shape
    mask: Dims | None = None


_MOST_COLUMNS = 64
Step = Dim | slice | Pick | None


@rule("Tensor.__getitem__")
def get_item(op: Op, self: Tensor, index: Value) -> Value:
    try:
        shape, copies, order = _indexed(op, self, index)
    except _UnknownIndex:
        return part_of(
            op, self, _before_unknown(op, self, index) or _after_unknown(op, self, index)
        )
    if copies:
        return op.result(shape, self.dtype, [self])
    return op.alias(self, shape, order).with_layout("strided" if self.layout == "strided" else None)


@rule("Tensor.__setitem__")
def set_item(op: Op, self: Tensor, index: Value, value: Value) -> None:
    graphs.check_writable(op.run, self)
    shape, by_tensors, order = _indexed(op, self, index)
    if isinstance(value, Tensor) or (type(value) is Unknown and op.run.shape_of(value)):
        value = to_tensor(op, value)
        # Only a single element is converted on the way, or what goes to a single position.
        items = index if isinstance(index, tuple) else (index,)
        is_put = by_tensors and not any(map(_may_be_one_position, map(op.run.resolve, items)))
        if is_put and any(size.is_known and size != 1 for size in plain(value.shape)):
            op.same_dtype(self, value)
            op.same_device(self, value)
        _check_fits(op, value, shape)
    # Elsewhere than on the CPU, a single number is filled in, which shared memory allows.
    is_copied = self.device.type == "cpu" or (isinstance(value, Tensor) and plain(value.shape))
    if order and is_copied:
        strides.check_distinct(op, op.alias(self, shape, order))


def _may_be_one_position(item: Value) -> bool:
    return isinstance(item, Tensor) and item.rank is None and not plain(item.shape)


@rule("torch.index_put")
def index_put(
    op: Op, input: Tensor, indices: Value, values: Tensor, accumulate: Value = False
) -> Tensor:
    with suppress(_UnknownIndex):
        _check_fits(op, values, _indexed(op, input, as_items(indices) or Unknown())[0])
    return op.result(input.shape, op.same_dtype(input, values), [input, values])


def part_of(op: Op, tensor: Tensor, shape: Shape | None) -> Tensor:
    """A view of some elements. That of a sparse tensor may be strided."""
    return op.view(tensor, shape).with_layout("strided" if tensor.layout == "strided" else None)


def check_index(op: Op, tensor: Tensor, size: Dim, index: Dim) -> None:
    message = "has the index {}, outside a dim of size {} in {}"
    op.at_least(size, index + 1, message, index, size, tensor)
    op.at_least(size, -index, message, index, size, tensor)


def _check_fits(op: Op, value: Tensor, shape: Shape) -> None:
    source, message = value.shape, "cannot store {} in a part of shape {}"
    is_aligned = value.rank is not None and value.rank == rank_of(shape)
    for have, room in zip(plain(source), plain(shape), strict=True) if is_aligned else ():
        # A part whose size is worked out from the value's is not meant for a value of size 1.
        if (
            have.symbols == room.symbols != frozenset()
            and op.facts.judge(have, room) is Verdict.IMPOSSIBLE
        ):
            op.equal(have, room, f"{message}, whose size is worked out from it", value, shape)
    while source and (not isinstance(first := source[0], Dim) or first == 1 or _may_be_one(first)):
        source = source[1:]  # torch drops leading 1s.
    broadcast_to(op, source, shape, message, value, shape)


def _may_be_one(size: Dim) -> bool:
    return any(symbol.kind >= Kind.INPUT or symbol.varying for symbol in size.symbols)


def sliced(op: Op, size: Dim, index: slice) -> Dim:
    """The length of a slice. A bound that may or may not fit is required to."""
    start, stop, step = (op.run.resolve(part) for part in (index.start, index.stop, index.step))
    if start is None and stop is None and step is None:
        return size
    check_ints(op, (start, stop, step))
    stride = Dim.of(1) if step is None else to_size(op, step)
    op.at_least(stride, 1, "needs a positive step, got {}", stride)
    low = Dim.of(0) if start is None else _position(op, size, to_size(op, start))
    high = size if stop is None else _position(op, size, to_size(op, stop))
    if at_least(op.facts.size(low - high), 0):
        return Dim.of(0) if (low - high).constant is not None else Dim.unknown()
    length = high if low == 0 else high - low
    if (
        stop is not None
        and length != 1
        and _moves(op, low)
        and not _slides(low, length)
        and not at_least(op.facts.size(size - high), 0)
    ):
        return Dim.unknown()  # The last minibatch is shorter.
    return length if stride == 1 else ceiling(length, stride)


def _position(op: Op, size: Dim, bound: Dim) -> Dim:
    """Where a slice's bound lies, counted from the start."""
    solved, whole = op.facts.size(bound), op.facts.size(size)
    signs = {factor > 0 for monomial, factor in solved.terms.items() if monomial}
    offset = solved.terms.get((), 0)
    # As in `-1`, `-k` and `1 - k`.
    if (
        (signs == {False} and offset <= 1)
        or (not signs and offset < 0)
        or (signs and bound.negated)
    ):
        if _is_limit(-bound, size):
            return size - extreme("min", size, -bound)
        return Dim.of(0) if at_least(-solved - whole, 1) else size + bound
    if at_least(solved - whole, 1):
        return size
    if (solved.constant or 0) > _MOST_COLUMNS and not whole.is_known:
        return extreme("min", size, bound)  # It cuts what is too long, such as a text.
    # A difference may have either sign, unless it is taken from the size itself.
    from_size = all(solved.terms.get(monomial) == k for monomial, k in whole.terms.items())
    return bound if False not in signs or from_size or at_least(solved, 0) else Dim.unknown()


def _moves(op: Op, start: Dim) -> bool:
    """Whether a slice starts at a loop's index."""
    in_a_loop = any(frame.loops for frame in op.run.frames if not frame.module.is_stub)
    return not start.is_named or (in_a_loop and not start.is_known)


def _slides(start: Dim, length: Dim) -> bool:
    """Windows that overlap are meant to be whole, and so are the samples of a data set."""
    moving = [symbol for symbol in start.symbols if symbol.kind is Kind.UNKNOWN]
    if len(moving) != 1 or moving[0] in length.symbols:
        return False
    owner, step = moving[0].owner, start.terms.get((moving[0],))
    return owner is SAMPLE_INDEX or (isinstance(owner, Counter) and step == 1)


def _is_limit(count: Dim, size: Dim) -> bool:
    """As in `tokens[:, -self.context :]`, where the input is often shorter."""
    count_kind, size_kind = (side.symbol and side.symbol.kind for side in (count, size))
    if any(symbol.kind >= Kind.INPUT for symbol in size.symbols):
        return count_kind is Kind.CONSTRUCTOR or (count.constant or 0) > 4
    return (count_kind, size_kind) == (Kind.CONSTRUCTOR, Kind.ARGUMENT)


class _UnknownIndex(Undetermined):
    pass


def _indexed(op: Op, tensor: Tensor, index: Value) -> tuple[Shape, bool, Strides | None]:
    """The shape of the selected part, whether it is a copy, and otherwise its strides."""
    items = index if isinstance(index, tuple) else (index,)
    if element_type(index) or (isinstance(index, List) and not _holds_only_ints(index.items)):
        raise _UnknownIndex  # torch reads some lists as tuples.
    if not is_exact(items) or sum(item is ... for item in items) > 1:
        raise _UnknownIndex
    gap = next((i for i, item in enumerate(items) if item is ...), len(items))
    front, back = (
        [_step(op, tensor, item) for item in part] for part in (items[:gap], items[gap + 1 :])
    )
    first, last = (sum(map(_width, part)) for part in (front, back))
    shape = op.facts.expose(tensor.shape, first, last)
    if len(shape) < first + last:
        op.fail(Code.SHAPE, "has more indices than {} has dims", tensor)
    middle = shape[first : len(shape) - last]
    parts = [
        *_apply(op, tensor, front, plain(shape[:first])),
        *middle,
        *_apply(op, tensor, back, plain(shape[len(shape) - last :])),
    ]
    picks = [i for i, part in enumerate(parts) if isinstance(part, Pick)]
    kept = tuple(part for part in parts if not isinstance(part, Pick))
    if not picks:
        steps = [*front, *(slice(None) for _ in middle), *back]
        return kept, False, tensor.history.strides and _strides(op, tensor, shape, steps, kept)
    shapes = [part.shape for part in parts if isinstance(part, Pick)]
    picked = broadcast_all(op, shapes, "cannot broadcast the indices {}", shapes)
    between = parts[picks[0] : picks[-1]]
    if any(isinstance(part, Variadic) for part in between):
        raise _UnknownIndex
    # Indices that other axes separate put their result first.
    at = picks[0] if all(isinstance(part, Pick) for part in between) else 0
    return with_one_run((*kept[:at], *picked, *kept[at:])), True, None


def _strides(
    op: Op, tensor: Tensor, shape: Shape, steps: list[Step], kept: Shape
) -> Strides | None:
    axes, lengths = iter(range(len(shape))), iter(kept)
    parts = [
        strides.Part(
            None if step is None else next(axes),
            None if isinstance(step, Dim) else next(lengths),
            isinstance(step, slice) and step.step is not None,
        )
        for step in steps
    ]
    return strides.cut(op, tensor, shape, parts)


def _holds_only_ints(items: Items) -> bool:
    return all(
        _holds_only_ints(item.items) if isinstance(item, Repeat) else isinstance(item, int | Dim)
        for item in items
    )


def _before_unknown(op: Op, tensor: Tensor, index: Value) -> Shape | None:
    """The axes ahead of the one unknown item in an index that is otherwise basic."""
    items = [op.run.resolve(item) for item in index] if isinstance(index, tuple) else []
    others = [i for i, item in enumerate(items) if type(item) not in (int, Dim, slice, NoneType)]
    if len(others) != 1 or not is_exact(items):
        return None
    ahead = tuple(items[: others[0]])
    count = sum(item is not None for item in ahead)
    return (*_indexed(op, Tensor(op.leading(tensor, count)[0]), ahead)[0], Variadic())


def _after_unknown(op: Op, tensor: Tensor, index: Value) -> Shape | None:
    """The last axes, where `...` is followed by unknown items and then by slices alone."""
    items = [op.run.resolve(item) for item in index] if isinstance(index, tuple) else []
    behind = tuple(takewhile(lambda item: isinstance(item, slice | None), items[::-1]))[::-1]
    if not (behind and any(item is ... for item in items)):
        return None
    count = sum(item is not None for item in behind)
    return (Variadic(), *_indexed(op, Tensor(op.trailing(tensor, count)[1]), behind)[0])


def _step(op: Op, tensor: Tensor, item: Value) -> Step:
    item = op.run.resolve(item)
    if item is None or isinstance(item, slice):
        return item
    if isinstance(item, int | Dim) and not isinstance(item, bool):
        return to_size(op, item)
    if isinstance(item, Array) and item.dtype & (INTEGER | BOOL):
        positions = INDEX if item.dtype & (INTEGER - UINT8) else frozenset()
        item = Tensor(item.shape, item.dtype & (BOOL | UINT8) | positions)
    if isinstance(item, Range):
        return Pick((item.length,))
    if isinstance(item, Unknown) and element_type(item) is int:
        return Pick((length_of(item),))
    if as_items(item) is not None:
        index = literal(op, item)
        if is_empty(index):
            return Pick(index.shape)
        if not (index.dtype <= INTEGER or index.dtype == BOOL):
            if index.rank == 1:
                return Pick((Dim.unknown(),))
            raise _UnknownIndex
    elif isinstance(item, Tensor) or was_moved(item) or getattr(item, "owner", None) is MAIN_INPUT:
        index = to_tensor(op, item)
        if index.shape and tensor.device.type == "cpu" and index.device.may_move:
            op.device([tensor, index])
    else:
        raise _UnknownIndex
    dtype = op.dtype_in(
        index, INDEX | BOOL | UINT8 if index.shape else INTEGER | BOOL, "an int or bool index"
    )
    if dtype <= BOOL | UINT8 and index.rank:
        return Pick((count_in(item),), plain(index.shape))
    # An `Integer` index could in principle be a uint8 mask, which nobody means by it.
    if dtype & BOOL or dtype == UINT8:
        if index.rank == 1:
            return Pick((Dim.unknown(),))  # As a mask or as positions, it leaves one axis.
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
            check_index(op, tensor, own[0], step)
    return parts
