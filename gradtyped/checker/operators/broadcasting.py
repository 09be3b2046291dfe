"""Broadcasting, and the broadcast that runs but is seldom meant."""

from functools import reduce

from gradtyped.checker.judging import paths, short_batches
from gradtyped.checker.operators.op import Op, better_known
from gradtyped.checker.sizes.bounds import at_least
from gradtyped.checker.sizes.dims import Dim, Kind
from gradtyped.checker.sizes.shapes import Shape, Variadic, may_be_a_scalar, plain, rank_of, split
from gradtyped.checker.sizes.verdicts import Verdict, are_of_one_input, meet_at_a_usual_size
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.run import LIKELY
from gradtyped.checker.values.core import Value
from gradtyped.checker.values.tensors import Tensor


def broadcast(op: Op, *tensors: Tensor) -> Shape:
    """The shape of an elementwise operation on these tensors."""
    shape: Shape = tensors[0].shape if tensors else ()
    for position, tensor in enumerate(tensors[1:]):
        so_far = tensors[0].with_shape(shape) if position else tensors[0]
        shape = broadcast_shapes(
            op, shape, tensor.shape, "cannot broadcast {} with {}", so_far, tensor
        )
        shape = _watch_outer_broadcast(op, so_far, tensor, shape)
        if len(shape) > 1 and (first := shape[0]) == shape[1] and isinstance(first, Dim):
            op.run.inquiry.pairs_samples |= bool(first.symbol and first.symbol.is_batch)
    return shape


def _may_be_a_weight(shape: Shape) -> bool:
    """A mask may have more axes than such a tensor, which shows no axis of an input."""
    kinds = {symbol.kind for size in plain(shape) for symbol in size.symbols}
    return len(shape) < 3 and kinds <= {Kind.CONSTRUCTOR, Kind.UNKNOWN}


def broadcast_shapes(op: Op, a: Shape, b: Shape, message: str, *values: Value) -> Shape:
    a, b = op.facts.shape(a), op.facts.shape(b)
    for mask, other in (a, b), (b, a):
        is_mask = mask and isinstance(mask[0], Variadic) and mask[0].is_mask
        if is_mask and len(mask) <= (rank_of(other) or 0) and not _may_be_a_weight(other):
            a, b = tuple(Dim.unknown() if size == 1 else size for size in other), mask[1:]
            break
    if op.run.frames[0].has_shapes:  # A requirement on one axis must not muddle another's error.
        for x, y in zip(reversed(a), reversed(b), strict=False):
            if not (isinstance(x, Dim) and isinstance(y, Dim)):
                break
            if x.is_declared and y.is_declared and op.facts.judge(x, y) is Verdict.SAME_ARGUMENTS:
                broadcast_dims(op, x, y, message, *values)
    result: list[Dim | Variadic] = []
    while a and b:
        x, y = a[-1], b[-1]
        if isinstance(x, Dim) and isinstance(y, Dim):
            result.append(broadcast_dims(op, x, y, message, *values))
        elif x is y and isinstance(x, Variadic) and not x.varying:
            result.append(x)
        else:
            return (*_against_a_run(a, b), *reversed(result))
        a, b = a[:-1], b[:-1]
    return (*a, *b, *reversed(result))


def broadcast_all(op: Op, shapes: list[Shape], message: str, *values: Value) -> Shape:
    scalar: Shape = ()
    return reduce(lambda a, b: broadcast_shapes(op, a, b, message, *values), shapes, scalar)


def broadcast_dims(op: Op, a: Dim, b: Dim, message: str, *values: Value) -> Dim:
    x, y = op.facts.size(a), op.facts.size(b)
    if x == y and not x.is_varying:
        return b if a.suspect or b.inserted else better_known(a, b)
    if x == 1 or y == 1:
        return b if x == 1 else a
    for pooled, other in ((x, b), (y, a)) if are_of_one_input(x, y) else ():
        if not meet_at_a_usual_size(x, y) and meet_at_a_usual_size(pooled, Dim.of(1)):
            return other  # A window as large as the image may have pooled it to 1.
    for rest, other in (x, b), (y, a):
        if other.constant and _is_rest_of_an_input(rest):
            return other
    is_shifted = not (x.is_varying or x.constant) and (x - y).constant is not None
    if (x.is_known and y.is_known) or is_shifted or short_batches.misfit(op.run, x, y, True):
        return op.equal(a, b, message, *values, or_one=not (at_least(x, 2) and at_least(y, 2)))
    if not (x.symbol or y.symbol) and _can_never_meet(op, x, y):
        return op.equal(a, b, message, *values)
    # A size that is not known may be 1, or may be the other size.
    for axis, other in (x.symbol, y), (y.symbol, x):
        if axis and other.is_known and (axis, LIKELY) not in op.facts.store:
            op.facts.learn((axis, LIKELY), other)
    return a if x.is_known else b if y.is_known else Dim.unknown()


def _is_rest_of_an_input(size: Dim) -> bool:
    """As that of `points[..., 1:]` is, which may well be 1."""
    offset = size.terms.get((), 0)
    axis = (size - offset).symbol if offset < 0 else None
    return axis is not None and axis.kind is Kind.INPUT


def _can_never_meet(op: Op, a: Dim, b: Dim) -> bool:
    """As 5 and `16*n` cannot, whatever `n` is."""
    pairs = (a, Dim.of(1)), (b, Dim.of(1)), (a, b)
    is_plain = len(a.terms) == len(b.terms) == 1 and (a.constant or b.constant)
    return bool(is_plain) and all(op.facts.judge(*pair) is Verdict.IMPOSSIBLE for pair in pairs)


def broadcast_to(op: Op, source: Shape, target: Shape, message: str, *values: Value) -> None:
    """Require `source` to stretch to `target`, which cannot itself stretch."""
    source, target = op.facts.shape(source), op.facts.shape(target)
    if rank_of(target) is not None and len(plain(source)) > len(target):
        op.fail(Code.SHAPE, message, *values)
    for have, want in zip(reversed(source), reversed(target), strict=False):
        if not (isinstance(have, Dim) and isinstance(want, Dim)):
            break
        size = op.facts.size(have)
        if size != 1 and size.is_known:
            op.equal(have, want, message, *values, or_one=not at_least(size, 2))


def withdraw_suspicion(shape: Shape) -> None:
    """The code shows that it meant the broadcast that made this shape."""
    for dim in plain(shape):
        if dim.suspect is not None:
            dim.suspect.withdrawn = True


def _against_a_run(a: Shape, b: Shape) -> Shape:
    """One shape ends in a run. The other's last dims survive, unless they may be stretched."""
    other = b if isinstance(a[-1], Variadic) else a
    before, run, after = split(other)
    dims = after if run else before
    rest = Variadic(has_an_axis=not (may_be_a_scalar(a) and may_be_a_scalar(b)))
    return (rest, *(dim if dim.is_known and dim != 1 else Dim.unknown() for dim in dims))


def _watch_outer_broadcast(op: Op, a: Tensor, b: Tensor, result: Shape) -> Shape:
    for one, other in (a, b), (b, a):
        square = len(plain(other.shape)) >= 2 and other.shape[-2:] == one.shape[-2:]
        if square and not any(dim.suspect for dim in plain(other.shape)):
            withdraw_suspicion(one.shape)  # As in `x2 + x2.squeeze(1) - 2 * x @ x.T`.
        match one.shape, other.shape:
            case (Dim() as rows, Dim(constant=1, inserted=False)), (Dim() as columns,):
                size = op.facts.size(rows)
                if size == op.facts.size(columns) and size.constant not in (0, 1):
                    return result if size.is_varying else _suspected(op, a, b, result)
    return result


def _suspected(op: Op, a: Tensor, b: Tensor, result: Shape) -> Shape:
    message = "pairs every element of {} with every element of {}, which makes {}"
    finding = paths.remark(op.run, Code.BROADCAST, message, a, b, result)
    marked = tuple(dim.with_history_of(dim) for dim in plain(result))
    for dim in marked:
        dim.suspect = finding
    return marked
