"""Recurrent layers and cells, and padded sequences."""

from gradtyped.checker.judging import devices
from gradtyped.checker.operators.nn.arguments import flag, rank_in, shaped, with_more_weights
from gradtyped.checker.operators.op import Op, Undetermined
from gradtyped.checker.operators.registry import rule, to_tensor
from gradtyped.checker.operators.wrong_axes import check_time_axis
from gradtyped.checker.sizes.dims import Dim, extreme
from gradtyped.checker.sizes.shapes import Dims, Shape, Variadic, unknown_dims
from gradtyped.checker.state.codes import Code
from gradtyped.checker.values.core import (
    Choice,
    Instance,
    Repeat,
    Value,
    as_items,
    count_of,
    is_exact,
)
from gradtyped.checker.values.tensors import ROW_MAJOR, Tensor


@rule("gradtyped_stubs.nn.recurrent")
def recurrent(
    op: Op,
    input: Tensor,
    hx: Value,
    weight: Tensor,
    widths: Dims,
    layers: Dim,
    directions: Dim,
    batch_first: Value,
) -> Value:
    """The output and the last state. `widths` are those of the state: an LSTM's has two parts."""
    rank_in(op, input, 2, 3)
    front, _ = op.trailing(input, 1)
    _check_features(op, input, weight)
    batch: Shape = (Variadic(),)
    if (rank := op.run.sharpened(input).rank) is not None:
        is_first = flag(batch_first)
        if rank == 3 and is_first is not None:
            check_time_axis(op, input, op.dims(input)[:2], batch_first=is_first)
        axis = 0 if is_first else 1
        batch = () if rank == 2 else unknown_dims(1) if is_first is None else front[axis : axis + 1]
    stack = layers if directions == 1 else layers * directions
    state = _next_state(op, input, hx, weight, [(stack, *batch, width) for width in widths])
    shape = (*front, widths[0] if directions == 1 else widths[0] * directions)
    output = with_more_weights(op, shape, op.same_dtype(input, weight), weight)
    if rank == 3:  # It is computed with time first, and then transposed.
        order = {True: ROW_MAJOR._replace(places=(1, 0, 2)), False: ROW_MAJOR, None: None}
        output = output.with_history(output.history._replace(strides=order[flag(batch_first)]))
    return output, state


@rule("gradtyped_stubs.nn.recurrent_cell")
def recurrent_cell(op: Op, input: Tensor, hx: Value, weight: Tensor, widths: Dims) -> Value:
    rank_in(op, input, 1, 2)
    batch, _ = op.trailing(input, 1)
    _check_features(op, input, weight)
    return _next_state(op, input, hx, weight, [(*batch, width) for width in widths])


@rule("gradtyped_stubs.nn.is_packed")
def is_packed(op: Op, input: Value) -> bool:
    """Whether it is known to be a packed sequence. An unknown input is read as a tensor."""
    return isinstance(input, Instance)


@rule("gradtyped_stubs.nn.some_size")
def some_size(op: Op) -> Dim:
    """A size that depends on the data."""
    return Dim.unknown()


@rule("gradtyped_stubs.nn.with_first_dim")
def with_first_dim(op: Op, input: Tensor, size: Dim) -> Tensor:
    return op.result((size, *op.leading(input, 1)[1]), input.dtype)


@rule("gradtyped_stubs.nn.time_first")
def time_first(op: Op, input: Tensor, lengths: Value) -> Tensor:
    """A padded batch, cut to its longest sequence."""
    (_, batch), rest = op.leading(input, 2)
    count = Dim.unknown()
    if isinstance(lengths, Tensor):
        if lengths.device.type not in ("cpu", None):
            op.fail(Code.DEVICE, "expects lengths on the CPU, got them on {}", lengths.device)
        devices.to_lengths(op.run, lengths)
        (count,) = op.with_rank(lengths, 1, "expects a vector of lengths, got {}", lengths)
    elif (items := as_items(lengths)) is not None and is_exact(items):
        count = Dim.of(len(items))
    message = "expects a length for each of its {} sequences, got {}"
    batch = op.equal(batch, count, message, batch, lengths)
    return op.result((Dim.unknown(), batch, *rest), input.dtype)


@rule("gradtyped_stubs.nn.pad_sequence")
def pad_sequence(
    op: Op, sequences: Value, batch_first: Value = False, *padding: Value, **named: Value
) -> Tensor:
    items = as_items(sequences)
    if not items:
        raise Undetermined
    groups = [item.items if isinstance(item, Repeat) else (item,) for item in items]
    tensors = [to_tensor(op, item) for group in groups for item in group]
    (length,), rest = op.leading(tensors[0], 1)
    for tensor in tensors[1:]:
        length = extreme("max", length, op.leading(tensor, 1)[0][0])
    count = count_of(items)
    if not is_exact(items):
        length = Dim.unknown()
        if tensors[0].rank is None or any(d.is_varying for d in op.dims(tensors[0])[1:]):
            rest = (Variadic(),)
    front = {True: (count, length), False: (length, count), None: unknown_dims(2)}
    # The others are copied into a tensor like the first, so they may differ from it.
    return op.result((*front[flag(batch_first)], *rest), tensors[0].dtype, tensors[:1]).with_grad(
        op.grad(tensors, tensors[0].dtype)
    )


def _check_features(op: Op, input: Tensor, weight: Tensor) -> None:
    expected = op.rank(weight, 2)[1]
    features = op.trailing(input, 1)[1][0]
    op.equal(expected, features, "expects last dim {}, got {}", expected, input)


def _next_state(op: Op, input: Tensor, hx: Value, weight: Tensor, shapes: list[Shape]) -> Value:
    if isinstance(hx, Choice):  # With None there is nothing to check.
        given = [option for option in hx.options if option is not None]
        hx = op.run.resolve(given[0]) if len(given) == 1 else Tensor() if len(shapes) == 1 else None
    parts = (hx,) if len(shapes) == 1 else as_items(hx)
    if len(shapes) == 2 and isinstance(hx, Tensor) and hx.rank == len(shapes[0]):
        op.fail(Code.SHAPE, "expects a pair of a hidden and a cell state, got {}", hx)
    if len(shapes) == 1 and isinstance(hx, tuple):
        op.fail(Code.SHAPE, "expects one hidden state, got {}", hx)
    if hx is not None and parts is not None and is_exact(parts):
        for part, shape, name in zip(parts, shapes, ("hidden", "cell"), strict=False):
            state = to_tensor(op, part)
            shaped(op, state, shape, f"a {name} state")
            op.same_dtype(input, state)
    dtype = op.same_dtype(input, weight)
    states = tuple(with_more_weights(op, op.facts.shape(s), dtype, weight) for s in shapes)
    return states if len(states) == 2 else states[0]
