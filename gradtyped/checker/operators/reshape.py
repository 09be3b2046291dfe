"""Views that regroup axes, and the mistake of regrouping them out of order."""

from gradtyped.checker.judging import paths
from gradtyped.checker.operators import strides
from gradtyped.checker.operators.op import Op, Undetermined
from gradtyped.checker.operators.registry import rule, sizes_from, to_shape
from gradtyped.checker.sizes.dims import Dim, Kind, Symbol, product
from gradtyped.checker.sizes.shapes import Dims, Shape, Variadic, element_count, plain, rank_of
from gradtyped.checker.sizes.verdicts import equal_if_divisions_are_exact
from gradtyped.checker.state.codes import Code
from gradtyped.checker.values.core import Unknown, Value
from gradtyped.checker.values.tensors import ROW_MAJOR, DType, Tensor
from gradtyped.types.dtypes import ANY

_AXES = (Kind.ARGUMENT, Kind.INPUT)


def merged(op: Op, axes: Shape) -> Dim:
    """One axis that holds these, and remembers them."""
    if len(axes) == 1 and isinstance(axes[0], Dim):
        return axes[0]
    size = op.facts.size(element_count(axes)).plain()
    size.parts = _leaves(plain(axes)) if rank_of(axes) is not None else ()
    return size


def inserted_axis() -> Dim:
    """A size-1 axis that the code asks for, so that broadcasting along it is meant."""
    size = Dim.of(1)
    size.inserted = True
    return size


def regrouped(op: Op, tensor: Tensor, source: Shape, target: Shape) -> Shape:
    """`target` with its -1 filled in, given that it has as many elements as `source`."""
    message, values = "cannot view {} as {}", (tensor, target)
    open_axes = [i for i, size in enumerate(target) if size == -1]
    if len(open_axes) > 1:
        op.fail(Code.SHAPE, "can infer only one dim of {}", target)
    for size in plain(target):
        op.at_least(size, -1, message, *values)
    # An int of unknown sign may itself be the -1.
    unsure = [
        isinstance(s, Dim) and s.symbol is not None and s.symbol.minimum is None for s in target
    ]
    given = tuple(size for size in target if size != -1)
    have, want = _without_common(op, source, given)
    if open_axes and want == 0:
        op.fail(Code.SHAPE, message, *values)
    if open_axes:
        size = op.divide(have, want, message, *values).plain()
        target = (*target[: open_axes[0]], size, *target[open_axes[0] + 1 :])
    elif not any(unsure):
        op.equal(have, want, message, *values)
    if rank_of(source) is None or rank_of(target) is None:
        return target
    _check_order(op, tensor, plain(source), plain(target))
    return _with_history(op, plain(source), plain(target))


@rule("Tensor.view")
def view(op: Op, self: Tensor, *sizes: Value, size: Value = None) -> Tensor:
    if len(sizes) == 1 and isinstance(dtype := sizes[0], DType):
        shape = (*self.shape[:-1], Dim.unknown()) if self.shape else ()
        return op.result(shape if self.rank is not None else None, dtype.names).with_grad(None)
    if len(sizes) == 1 and isinstance(sizes[0], Unknown):
        return op.result((Variadic(has_an_axis=True),), ANY)  # It may be a dtype.
    return _viewed(op, self, sizes_from(op, sizes) if size is None else to_shape(op, size))


def _viewed(op: Op, tensor: Tensor, target: Shape) -> Tensor:
    shape = reshape(op, tensor, target).shape
    strides.check_view(op, tensor, shape)
    return op.alias(tensor, shape, strides.regrouped(op, tensor))


def _reshaped(op: Op, tensor: Tensor, shape: Shape) -> Tensor:
    """A view where the strides allow one, and otherwise a copy."""
    if strides.is_contiguous(op, tensor):
        return op.alias(tensor, shape, ROW_MAJOR)
    result = op.view(tensor, shape)
    return result.with_history(result.history._replace(strides=strides.regrouped(op, tensor)))


@rule("Tensor.reshape")
def reshape_method(op: Op, self: Tensor, *sizes: Value, shape: Value = None) -> Tensor:
    return reshape(op, self, sizes_from(op, sizes) if shape is None else to_shape(op, shape))


@rule("torch.reshape", "torch.view_copy")
def reshape(op: Op, input: Tensor, shape: Shape) -> Tensor:
    if input.layout not in (None, "strided", "jagged"):
        op.fail(Code.LAYOUT, "needs a strided tensor, got {}", input)
    return _reshaped(op, input, regrouped(op, input, input.shape, shape))


@rule("Tensor.view_as")
def view_as(op: Op, self: Tensor, other: Tensor) -> Tensor:
    return _viewed(op, self, other.shape)


@rule("Tensor.reshape_as")
def reshape_as(op: Op, self: Tensor, other: Tensor) -> Tensor:
    return reshape(op, self, other.shape)


@rule("torch.flatten")
def flatten(op: Op, input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    if input.rank is None and start_dim >= 0 and end_dim == -1:
        before, rest = op.leading(input, start_dim)
        return _reshaped(op, input, (*before, merged(op, rest)))
    shape, (start, end) = op.axes(input, [start_dim, end_dim])
    if start > end:
        op.fail(Code.SHAPE, "has its start dim {} after its end dim {}", start_dim, end_dim)
    return _reshaped(
        op, input, (*shape[:start], merged(op, shape[start : end + 1]), *shape[end + 1 :])
    )


@rule("torch.ravel")
def ravel(op: Op, input: Tensor) -> Tensor:
    return flatten(op, input)


@rule("torch.unflatten")
def unflatten(op: Op, input: Tensor, dim: int, sizes: Shape) -> Tensor:
    before, size, after = op.axis(input, dim)
    if rank_of(sizes) is None and rank_of(input.shape) is None:
        raise Undetermined
    return _reshaped(op, input, (*before, *regrouped(op, input, (size,), sizes), *after))


def _without_common(op: Op, source: Shape, target: Shape) -> tuple[Dim, Dim]:
    """Both element counts, less the axes that both shapes have."""
    have = [op.facts.size(s) if isinstance(s, Dim) else s for s in source]
    want: list[Dim | Variadic] = []
    for size in (op.facts.size(s) if isinstance(s, Dim) else s for s in target):
        if size in have and size != 0:
            have.remove(size)
        else:
            want.append(size)
    return element_count(tuple(have)), element_count(tuple(want))


def _leaves(axes: Dims) -> Dims:
    return tuple(leaf for axis in axes for leaf in axis.parts or (axis,) if leaf != 1)


def _with_history(op: Op, source: Dims, target: Dims) -> Dims:
    """Each target axis that is a run of source axes remembers them."""
    leaves, result = _leaves(source), []
    starts = [op.facts.size(product(leaves[:i])) for i in range(len(leaves) + 1)]
    position = Dim.of(1)
    for size in target:
        start, position = position, op.facts.size(position * size)
        if size == 1:
            size = inserted_axis()
        elif (
            start in starts and position in starts and starts.index(start) < starts.index(position)
        ):
            size = merged(op, leaves[starts.index(start) : starts.index(position)])
        result.append(size)
    return tuple(result)


def _check_order(op: Op, tensor: Tensor, source: Dims, target: Dims) -> None:
    """A named axis that a view keeps must keep the same number of elements after it."""
    leaves = _leaves(source)
    # Padded sizes such as `k+1` mark a deliberate skew, as in relative-position attention.
    if not all(
        size.is_known and len(op.facts.size(size).terms) == 1 for size in (*leaves, *target)
    ):
        return
    inferred = {s for size in leaves for s in size.symbols if s.kind is Kind.INPUT}
    counts = (op.facts.size(product(sizes)) for sizes in (leaves, target))
    # Inferred axes that have had to be related, as in a square image, have no clear order.
    if inferred and not (
        inferred.isdisjoint(op.facts.store) and equal_if_divisions_are_exact(*counts)
    ):
        return
    # So is a view that trades only such axes, as the shift in relative attention does.
    moved = [a for a, b in zip(leaves, target, strict=False) if a != b]
    if inferred and len(leaves) == len(target) and all(size.symbols & inferred for size in moved):
        return
    for position, size in enumerate(target):
        places = [i for i, leaf in enumerate(leaves) if op.facts.size(leaf) == op.facts.size(size)]
        named = any((s := leaves[i].symbol) and s.kind in _AXES for i in places)
        after = op.facts.size(product(target[position + 1 :]))
        strides = [op.facts.size(product(leaves[i + 1 :])) for i in places]
        is_merged_too = any(size.symbols < op.facts.size(leaf).symbols for leaf in leaves)
        front = op.facts.size(product(target[:position]))
        fronts = (op.facts.size(product(leaves[:i])) for i in places)
        if (
            named
            and not is_merged_too
            and not any(_has_a_setting_for_an_axis(front, own) for own in fronts)
            and not any(_may_be_equal(after, stride) for stride in strides)
        ):
            message = "mixes up the axes: it views {} as {} without first moving {}"
            paths.remark(op.run, Code.RESHAPE, message, tensor, target, size)
            return


def _may_be_equal(a: Dim, b: Dim) -> bool:
    """Whether two strides agree, or would if their unshared sizes were related."""
    return equal_if_divisions_are_exact(a, b) or bool(
        a.symbols - b.symbols and b.symbols - a.symbols and _arguments(a) == _arguments(b)
    )


def _has_a_setting_for_an_axis(a: Dim, b: Dim) -> bool:
    """As `batch * self.segments` has for `batch * t`, where `t` is meant to be that."""
    kinds = [[symbol.kind for symbol in x.symbols - y.symbols] for x, y in ((a, b), (b, a))]
    return kinds == [[Kind.CONSTRUCTOR], [Kind.INPUT]]


def _arguments(size: Dim) -> set[Symbol]:
    return {symbol for symbol in size.symbols if symbol.kind in _AXES}
