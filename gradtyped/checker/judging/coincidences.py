"""Sizes that can be equal, but that the author cannot have meant to be."""

from collections.abc import Sequence
from typing import NamedTuple

from gradtyped.checker.judging import paths, short_batches
from gradtyped.checker.sizes.dims import Compound, Dim, Kind, Symbol, common_factor, exact_quotient
from gradtyped.checker.sizes.shapes import START_OF_A_MASK, Dims, plain
from gradtyped.checker.sizes.verdicts import (
    Verdict,
    are_of_one_input,
    equal_if_divisions_are_exact,
    meet_at_a_usual_size,
    ratio_depends_on,
    small_roots,
)
from gradtyped.checker.state.findings import Doubt, Need
from gradtyped.checker.state.records import Free
from gradtyped.checker.state.run import ATTENDED, BATCH, LOOSELY_RELATED, Run
from gradtyped.checker.values.core import Value
from gradtyped.checker.values.definitions import Constructor
from gradtyped.checker.values.tensors import Tensor

_AXES = (Kind.ARGUMENT, Kind.INPUT)


class Coincidence(NamedTuple):
    """If `is_forced`, it is no mistake in a project that builds the model with such sizes."""

    note: str
    tolerates: Doubt = Doubt.NONE
    is_forced: bool = False


def stops(
    run: Run,
    verdict: Verdict,
    sizes: tuple[Dim, Dim],
    need: Need,
    message: str,
    values: Sequence[Value],
    operands: Sequence[Tensor],
) -> bool:
    """Whether the path ends, since it needs two sizes to be equal. If not, they now are."""
    a, b = sizes
    or_one = need is Need.FIT_OR_ONE
    if (note := short_batches.misfit(run, a, b, or_one)) is not None:
        found: Coincidence | None = Coincidence(note, Doubt.SOME_CALLS)
    else:
        tensors = dict.fromkeys(v for v in (*values, *operands) if isinstance(v, Tensor))
        shapes = [plain(tensor.shape) for tensor in tensors]
        found = _coincidence(run, verdict, a, b, shapes, or_one)
    if found is None:
        for one, other in ((a, b), (b, a)) if or_one else ():
            axis = run.facts.size(one).symbol
            if axis and axis.kind is Kind.INPUT and axis not in run.facts.size(other).symbols:
                run.inquiry.unstretched.add(axis)
        return False
    finding, counts = paths.by_chance(run, found.tolerates, need, message, values, sizes)
    if finding is not None:
        finding.is_forced = found.is_forced
        finding.notes.append(found.note)
    return counts and not found.is_forced


def give_a_batch(run: Run, mask: Tensor, scores: Tensor) -> None:
    """A caller's mask that starts where the scores have their heads is one for each sample."""
    if not (mask.rank and mask.rank > 1 and scores.rank == mask.rank + 1):
        return
    first, batch, heads, after = map(
        run.facts.size, (plain(mask.shape)[0], *plain(scores.shape)[:3])
    )
    is_of_the_model = heads.symbol and heads.symbol.kind is Kind.CONSTRUCTOR and heads != after
    is_open = first.symbol and first.symbol.owner is START_OF_A_MASK
    if is_open and is_of_the_model and batch.symbol and batch.symbol.is_batch and _is_input(after):
        run.facts.assume_equal(first, batch)


def _coincidence(
    run: Run, verdict: Verdict, a: Dim, b: Dim, shapes: Sequence[Dims], or_one: bool
) -> Coincidence | None:
    is_annotated = run.frames[0].has_shapes or run.given.is_combinator
    if not (is_annotated or run.given.free) or LOOSELY_RELATED in run.facts.store:
        return None
    x, y = run.facts.size(a), run.facts.size(b)
    if x.is_varying or y.is_varying:
        return None
    if verdict is Verdict.SAME_ARGUMENTS and is_annotated:
        x, y = (a, b) if a.symbol and b.symbol else (x, y)
        note = f"this works only if {x} == {y}; if they are meant to be equal, give them one name"
        return Coincidence(note, Doubt.SOME_CALLS)
    note = f"this works only if {x} == {y}; if that is intended, assert it"
    if (
        verdict is Verdict.SAME_CONSTRUCTOR_SIZES
        or (run.given.free is Free.ALL and _fixes_a_parameter(x, y))
        or _is_divided_by(x, y)
        or _is_divided_by(y, x)
    ):
        return Coincidence(note, is_forced=True)
    tolerates = Doubt.NONE if is_annotated else Doubt.SOME_CALLS
    if any(_are_side_by_side(run, *pair, shapes, or_one) for pair in ((x, y), (y, x))):
        return Coincidence(note, tolerates)
    if not or_one and (axis := _attended_axis_of_one(run, x, y)) is not None:
        note = f"this works only if {axis.name} is 1, although a softmax runs over it"
        return Coincidence(note, tolerates)
    if are_of_one_input(x, y) and not meet_at_a_usual_size(x, y):
        return Coincidence(f"this works only for a tiny input, where {x} == {y}", tolerates)
    if (batch := _fixed_batch(run, x, y, shapes)) is not None:
        note = f"this works only for one batch size, where {x} == {y}"
        return Coincidence(f"{note}; if that is intended, assert the value of {batch.name}")
    return None


def _fixes_a_parameter(a: Dim, b: Dim) -> bool:
    """As `width == 512` does, or `t - kernel + 1 == t`."""
    gap = a - b
    if equal_if_divisions_are_exact(a, b):
        return False
    if len(gap.terms) > 1:
        gap = exact_quotient(gap, common_factor(gap)) or gap
    if len(gap.symbols) != 1:
        return False
    (symbol,) = gap.symbols
    # A remainder, as in `n - 2*(n//2)`, is 0 for many values.
    return isinstance(symbol.owner, Constructor) and len(small_roots(gap)) <= 2


def _is_divided_by(quotient: Dim, divisor: Dim) -> bool:
    """As `width // heads` is by `heads`, which are equal only for a square width."""
    match list(quotient.terms.items()):
        case [((Compound(operator="//") as atom,), 1)] if divisor.symbol and atom.right == divisor:
            return all(isinstance(symbol.owner, Constructor) for symbol in quotient.symbols)
    return False


def _attended_axis_of_one(run: Run, a: Dim, b: Dim) -> Symbol | None:
    """The axis that is all that sets two sizes apart, as `t` does `b*t*d` and `b*d`."""
    for symbol in sorted(a.symbols ^ b.symbols, key=lambda symbol: symbol.serial):
        is_attended = symbol.kind is Kind.INPUT and (symbol, ATTENDED) in run.facts.store
        if is_attended and _differ_only_by(symbol, a, b):
            return symbol
    return None


def _differ_only_by(symbol: Symbol, a: Dim, b: Dim) -> bool:
    x, y = (side.substitute({symbol: Dim.of(1)}.get) for side in (a, b))
    return equal_if_divisions_are_exact(x, y) and not equal_if_divisions_are_exact(a, b)


def _fixed_batch(run: Run, a: Dim, b: Dim, shapes: Sequence[Dims]) -> Symbol | None:
    """Code that gives its first axis a size of its own does not treat it as a free batch."""
    symbols = a.symbols | b.symbols
    if any(symbol.kind is Kind.UNKNOWN for symbol in symbols):
        return None
    batches = (symbol for symbol in symbols if symbol.is_batch and ratio_depends_on(symbol, a, b))
    if (batch := min(batches, key=lambda symbol: symbol.serial, default=None)) is None:
        return None
    own, other = (a, b) if batch in a.symbols else (b, a)
    firsts = [run.facts.size(shape[0]) for shape in shapes if shape[1:]]
    is_stated = own.symbol is batch and own in firsts and other in firsts
    if any(symbol.kind in _AXES for symbol in other.symbols - own.symbols):
        is_square = is_stated and all(len(shape) == 2 for shape in shapes)  # As a graph's edges.
        return None if is_square else batch
    is_taken_for_one = (batch, BATCH) in run.facts.store or batch.kind is Kind.ARGUMENT
    has_moved = own not in firsts or _differ_only_by(batch, a, b)
    return batch if not is_stated and is_taken_for_one and has_moved else None


def _are_side_by_side(run: Run, axis: Dim, size: Dim, shapes: Sequence[Dims], or_one: bool) -> bool:
    """An axis may be a layer's size, but hardly the one beside it in `(t, heads)`."""
    kinds, own = ({symbol.kind for symbol in side.symbols} for side in (size, axis))
    is_axis = (own == {Kind.ARGUMENT} and axis.symbol) or own - {Kind.CONSTRUCTOR} == {Kind.INPUT}
    if not is_axis or not kinds <= {Kind.CONSTRUCTOR} or size == 1:
        return False
    if size.symbols and run.facts.size(axis // size * size) == axis:
        return False  # The code has taken it for a multiple of that size.
    solved = [[*map(run.facts.size, shape)] for shape in shapes]
    if or_one and kinds and any(shape.count(axis) > 1 for shape in solved):
        return False  # Scores have it twice, and a table for one length may give the second.
    # Two numbers are often equal by chance, unless both operands have come from the input.
    varies = _is_free_axis if or_one else _is_input
    are_results = len(shapes) > 1 and all(any(map(varies, shape)) for shape in solved if shape)
    # So has a vector with one value a sample, that meets the last of their many axes.
    is_per_sample = axis.symbol and axis.symbol.is_batch and [axis] in solved
    are_results |= bool(is_per_sample) and any(s[0] == axis and s[2:] for s in solved if s)
    if not kinds and (Kind.ARGUMENT in own or not are_results):
        return False
    # What a layer has itself put beside the axis shows nothing against using it twice.
    weights = (s for s, sizes in zip(shapes, solved, strict=True) if not any(map(_is_input, sizes)))
    of_weights = {id(d) for shape in weights for d in shape}
    for shape, sizes in zip(shapes, solved, strict=True):
        # In a square image, one side has that size only because it has been required to.
        pairs = zip(shape, sizes, strict=True)
        beside = [s for d, s in pairs if not (_is_input(d) or id(d) in of_weights)]
        is_beside = size in beside or (
            bool(kinds) and any(_stands_in(s, axis, size) for s in beside)
        )
        if axis in sizes and is_beside:
            return True
    return False


def _stands_in(neighbour: Dim, axis: Dim, size: Dim) -> bool:
    """Whether the sizes would agree if the input's axis were its neighbour."""
    if neighbour.symbols == size.symbols:
        return True
    swapped = axis.substitute(lambda symbol: neighbour if symbol.kind in _AXES else None)
    return bool(neighbour.symbols) and equal_if_divisions_are_exact(swapped, size)


def _is_input(size: Dim) -> bool:
    return any(symbol.kind in _AXES for symbol in size.symbols)


def _is_free_axis(size: Dim) -> bool:
    return any(symbol.kind in _AXES and not symbol.is_batch for symbol in size.symbols)
