"""Operations that run, but along an axis that cannot be the one that was meant."""

import ast
from collections.abc import Collection

from gradtyped.checker.judging import paths
from gradtyped.checker.operators.op import Op
from gradtyped.checker.sizes.bounds import at_least
from gradtyped.checker.sizes.dims import Dim, Kind
from gradtyped.checker.sizes.shapes import Dims, plain, split
from gradtyped.checker.sizes.verdicts import names_a_batch
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.run import ATTENDED, BATCH
from gradtyped.checker.values.core import Value, as_int
from gradtyped.checker.values.tensors import Tensor

_LAYERS = frozenset({"Linear", "Conv1d", "Conv2d", "Conv3d"})


def _is_a_batch(op: Op, size: Dim) -> bool:
    """An input's first axis may be the time instead, until a layer has taken it for a batch."""
    symbols = filter(None, (size.symbol, op.facts.size(size).symbol))
    return size.is_batch or any(
        names_a_batch(s.name) if s.kind is Kind.ARGUMENT else (s, BATCH) in op.facts.store
        for s in symbols
    )


def check_softmax(op: Op, tensor: Tensor, dim: Value) -> None:
    """An axis that merely happens to be 1, such as that of a first token's keys, is no mistake."""
    axis, (before, run, after) = as_int(dim), split(tensor.shape)
    dims = after if run and axis is not None and axis < 0 else before
    if axis is None or not -len(dims) <= axis < len(dims):
        return
    if dims[axis] != 1:
        note_softmax(op, dims[axis])
        return
    is_only_row = axis == 0 and tensor.rank == 2 and at_least(dims[1], 2, typical=False)
    if is_only_row or _is_single_output(dims[axis]):
        message = "runs over dim {} of {}, which has size 1, so its result is a constant"
        paths.remark(op.run, Code.AXIS, message, axis, tensor)


def note_softmax(op: Op, size: Dim) -> None:
    if op.run.given.free and (symbol := op.facts.size(size).symbol) is not None:
        op.facts.learn((symbol, ATTENDED), True)


def _is_single_output(size: Dim) -> bool:
    """Whether it is the 1 of a `Linear(n, 1)`, which no setting changes."""
    match size.origin and size.origin.node:
        case ast.Call(ast.Attribute(attr=name) | ast.Name(name), args, named) if name in _LAYERS:
            outputs = [*args[1:2], *(k.value for k in named if (k.arg or "").startswith("out_"))]
            return any(isinstance(node, ast.Constant) for node in outputs)
    return False


def check_time_axis(op: Op, tensor: Tensor, leading: Dims, *, batch_first: bool) -> None:
    """`leading` are the first two axes of a batch of sequences."""
    time, batch = leading[::-1] if batch_first else leading
    found = [_is_a_batch(op, size) for size in (time, batch)]
    if found == [True, False] and 1 not in leading:
        message = "runs along the batch of {}, and so mixes the samples: pass batch_first={}"
        paths.remark(op.run, Code.AXIS, message, tensor, not batch_first)


def note_bare_squeeze(op: Op, tensor: Tensor) -> None:
    """Whether it is a mistake shows once the function has been tried with a batch of one."""
    for size in plain(tensor.shape):
        if size.symbol and size.symbol.is_batch:
            with op.run.capturing() as found:
                paths.remark(
                    op.run,
                    Code.AXIS,
                    "also drops the batch of {} where that is 1: name the dim",
                    tensor,
                )
            for finding in found:
                op.run.inquiry.squeezed.setdefault(size.symbol, finding)


def check_weighted_sum(op: Op, weights: Tensor, summed: Collection[int]) -> None:
    """Attention over a sequence sums along the axis of its softmax. Axes count from the end."""
    axis, (before, run, after) = weights.history.softmax_axis, split(weights.shape)
    sizes = after if run else before
    if not axis or axis in summed or len(summed) != 1 or len(weights.shape) < 3:
        return
    (other,) = summed
    if -min(axis, other) > len(sizes):
        return
    size = op.facts.size(sizes[axis])
    is_a_length = any(symbol.kind in (Kind.ARGUMENT, Kind.INPUT) for symbol in size.symbols)
    if is_a_length and size == op.facts.size(sizes[other]):
        message = "sums {} along dim {}, but its softmax ran along dim {}"
        paths.remark(op.run, Code.AXIS, message, weights, other, axis)
