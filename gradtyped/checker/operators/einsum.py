"""Einstein summation, over axis labels of any spelling."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import reduce
from typing import TypeAlias

from gradtyped.checker.operators.broadcasting import broadcast_all, broadcast_dims
from gradtyped.checker.operators.op import Op, Undetermined
from gradtyped.checker.operators.promotion import promote_types, to_accumulator
from gradtyped.checker.operators.registry import rule, to_int, to_tensor
from gradtyped.checker.operators.wrong_axes import check_weighted_sum
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.shapes import Shape, plain
from gradtyped.checker.sizes.verdicts import are_of_one_input
from gradtyped.checker.state.codes import Code
from gradtyped.checker.values.core import Items, Value, as_items, is_exact
from gradtyped.checker.values.tensors import Tensor
from gradtyped.types.dtypes import DTypes

ELLIPSIS = "..."
Labels: TypeAlias = Sequence[str]


@rule("torch.einsum")
def einsum(op: Op, equation: Value, *operands: Value) -> Tensor:
    if not isinstance(equation, str):
        return _with_sublists(op, (equation, *operands))
    if len(operands) == 1 and not isinstance(operands[0], Tensor):
        operands = _exact_items(op, operands[0])
    if not is_exact(operands):
        raise Undetermined
    left, arrow, right = equation.partition("->")
    terms = [_letters(op, term) for term in left.split(",")]
    output = _letters(op, right) if arrow else _implicit_output(terms)
    return contract(op, [to_tensor(op, operand) for operand in operands], terms, output)


def contract(op: Op, tensors: list[Tensor], terms: Sequence[Labels], output: Labels) -> Tensor:
    """Each term labels the axes of one tensor. A size of 1 broadcasts between tensors."""
    if len(terms) != len(tensors):
        op.fail(Code.SHAPE, "labels {} tensors, but is given {}", len(terms), len(tensors))
    labelled = [_sizes_by_label(op, *pair) for pair in zip(tensors, terms, strict=True)]
    sizes: dict[str, Dim] = {}
    holders: dict[str, Tensor] = {}
    for tensor, (own, _) in zip(tensors, labelled, strict=True):
        for label, size in own.items():
            if label in sizes:
                message = "labels both {} of {} and {} of {} as {}"
                values = sizes[label], holders[label], size, tensor, label
                x, y = op.facts.size(sizes[label]), op.facts.size(size)
                if label not in output and are_of_one_input(x, y):
                    op.equal(x, y, message, *values)  # Nobody sums over an axis that stretches.
                size = broadcast_dims(op, sizes[label], size, message, *values)
            if size is not sizes.get(label):
                sizes[label], holders[label] = size, tensor
    message = "cannot broadcast the dims that ... stands for in {}"
    batch = broadcast_all(op, [run for _, run in labelled], message, tensors)
    for label, count in Counter(output).items():
        if count > 1:
            op.fail(Code.SHAPE, "repeats the label {} in its output", label)
        if label != ELLIPSIS and label not in sizes:
            op.fail(Code.SHAPE, "has the label {} in its output, but in no input", label)
    shape = tuple(d for label in output for d in (batch if label == ELLIPSIS else (sizes[label],)))
    summed = [{k: size for k, size in own.items() if k not in output} for own, _ in labelled]
    for tensor, term in zip(tensors, terms, strict=True):
        if len(tensors) == 2 and ELLIPSIS not in term[1:]:
            axes = [
                i - len(term) for i, label in enumerate(term) if label not in (*output, ELLIPSIS)
            ]
            check_weighted_sum(op, tensor, axes)
    sums_batch = bool(batch) and ELLIPSIS not in output
    if len(tensors) == 1 and not (summed[0] or sums_batch):
        return op.view(tensors[0], shape)
    return op.result(shape, _dtype(op, tensors, summed, sums_batch), tensors)


def spread(op: Op, tensor: Tensor, count: int, run_at: int | None, pattern: str) -> list[Shape]:
    """The axes under each of a pattern's `count` items, where one item may stand for a run."""
    if run_at is None:
        message = "expects rank {} for '{}', got {}"
        return [(size,) for size in op.with_rank(tensor, count, message, count, pattern, tensor)]
    shape = op.facts.expose(tensor.shape, run_at, count - run_at - 1)
    if len(shape) < count - 1:
        op.fail(Code.SHAPE, "expects at least rank {} for '{}', got {}", count - 1, pattern, tensor)
    end = len(shape) - (count - run_at - 1)
    return [*zip(shape[:run_at]), shape[run_at:end], *zip(shape[end:])]


def _sizes_by_label(op: Op, tensor: Tensor, labels: Labels) -> tuple[dict[str, Dim], Shape]:
    """The size of each label, and the axes that the ellipsis stands for."""
    run_at = labels.index(ELLIPSIS) if ELLIPSIS in labels else None
    parts = spread(op, tensor, len(labels), run_at, " ".join(labels))
    sizes: dict[str, Dim] = {}
    for label, part in zip(labels, parts, strict=True):
        if label != ELLIPSIS:
            (size,) = plain(part)
            message = "repeats the label {}, which needs equal sizes in {}"
            sizes[label] = op.equal(sizes.get(label, size), size, message, label, tensor)
    return sizes, () if run_at is None else parts[run_at]


def _dtype(op: Op, tensors: list[Tensor], summed: list[dict[str, Dim]], sums_batch: bool) -> DTypes:
    """A contraction is a matrix product, which needs equal dtypes. A plain product promotes."""
    promoted = reduce(promote_types, (tensor.dtype for tensor in tensors))
    if len(tensors) == 1:
        # An ellipsis of unknown length may leave nothing to sum.
        certain = summed[0] or tensors[0].rank is not None
        return to_accumulator(promoted) | (frozenset() if certain else promoted)
    sizes = [[op.facts.size(size) for size in own.values()] for own in summed]
    uses = Counter(label for own in summed for label in own)
    if sums_batch or 1 in uses.values() or any(1 in own for own in sizes):
        return promoted | to_accumulator(promoted)  # An axis may be summed in one tensor first.
    if len(tensors) == 2 and uses and all(size.is_known for own in sizes for size in own):
        return op.same_dtype(*tensors)
    return promoted


def _letters(op: Op, term: str) -> Labels:
    labels: list[str] = re.findall(r"\.\.\.|[^ ]", term)
    for label in labels:
        if label != ELLIPSIS and not (label.isascii() and label.isalpha()):
            op.fail(Code.SHAPE, "has the label {}, which is not a letter", repr(label))
    return _with_one_ellipsis(op, labels)


def _with_one_ellipsis(op: Op, labels: Labels) -> Labels:
    if labels.count(ELLIPSIS) > 1:
        op.fail(Code.SHAPE, "has more than one ... for one tensor")
    return labels


def _implicit_output(terms: Sequence[Labels]) -> Labels:
    uses = Counter(label for term in terms for label in term if label != ELLIPSIS)
    once = (label for label, count in uses.items() if count == 1)
    return [ELLIPSIS, *sorted(once, key=lambda label: (len(label), label))]


def _with_sublists(op: Op, arguments: Items) -> Tensor:
    """`einsum(a, [0, 1], b, [1, 2], [0, 2])`."""
    if not isinstance(arguments[0], Tensor) or not is_exact(arguments):
        raise Undetermined
    lists = arguments[1::2] + (arguments[-1:] if len(arguments) % 2 else ())
    terms = [_numbers(op, _exact_items(op, sublist)) for sublist in lists]
    output = terms.pop() if len(arguments) % 2 else _implicit_output(terms)
    return contract(op, [to_tensor(op, value) for value in arguments[:-1:2]], terms, output)


def _numbers(op: Op, items: Items) -> Labels:
    labels = [ELLIPSIS if item is ... else str(to_int(op, item)) for item in items]
    return _with_one_ellipsis(op, labels)


def _exact_items(op: Op, value: Value) -> Items:
    items = as_items(op.run.resolve(value))
    if items is None or not is_exact(items):
        raise Undetermined
    return items
