"""Adding to what the current path has established."""

import itertools

from gradtyped.checker.sizes.dims import (
    Compound,
    Dim,
    Kind,
    Symbol,
    common_factor,
    exact_quotient,
)
from gradtyped.checker.sizes.facts import FactsView
from gradtyped.checker.sizes.shapes import Dims, Shape, Variadic, split, unknown_dims
from gradtyped.checker.sizes.verdicts import equal_if_divisions_are_exact
from gradtyped.checker.state.heap import Heap
from gradtyped.checker.values.stores import Knowledge


class Facts(FactsView):
    """Reads facts and adds to them, on the current path only."""

    def __init__(self, heap: Heap) -> None:
        self.heap = heap
        self.store = Knowledge()
        super().__init__(self.store)

    def equations(self, mark: int) -> list[tuple[Dim, Dim]]:
        """What has been assumed of named sizes since the mark, and holds on every path."""
        _, learned = self.heap.changes(mark).get(id(self.store), (None, {}))
        found = []
        for atom, value in learned.items():
            if isinstance(atom, Symbol) and isinstance(value, Dim):
                found.append((Dim({(atom,): 1}), value))
            elif isinstance(atom, Compound) and value is True:
                found.append((Dim({(atom,): 1}) * atom.right, atom.left))
        return [pair for pair in found if pair[0].is_known and pair[1].is_known]

    def learn(self, key: object, value: object) -> None:
        self.heap.write(self.store, key, value)

    def assume_equal(self, a: Dim, b: Dim) -> bool:
        """Record that two sizes are equal. Returns whether that could be kept."""
        a, b = self.size(a), self.size(b)
        gap = a - b
        if gap.constant is not None or a.is_varying or b.is_varying:
            return gap.constant == 0
        if len(a.terms) == len(b.terms) == 1 and equal_if_divisions_are_exact(a, b):
            return self._assume_exact_divisions(a, b)
        if len(gap.terms) > 1:
            gap = exact_quotient(gap, common_factor(gap)) or gap
        else:
            gap = Dim(dict.fromkeys(gap.terms, 1))
        highest = max(symbol.kind for symbol in gap.symbols)
        for symbol in sorted(gap.symbols, key=lambda symbol: -symbol.serial):
            factor = gap.terms.get((symbol,), 0)
            rest = gap - Dim({(symbol,): factor}) if factor else gap
            if symbol.kind is highest and abs(factor) == 1 and symbol not in rest.symbols:
                self.learn(symbol, rest * -factor)
                return True
        self.learn((a, b), True)  # Such as `n % 4 == 0`, which settles no symbol.
        return False

    def are_known_equal(self, a: Dim, b: Dim) -> bool:
        a, b = self.size(a), self.size(b)
        return a == b or (a, b) in self.store or (b, a) in self.store

    def set_apart(self, dims: Dims) -> None:
        """In `"t {self.heads}"` the author has named two different dims, as in `"t h"`."""
        symbols = [symbol for dim in dims for symbol in dim.symbols]
        for one, other in itertools.combinations(symbols, 2):
            if {one.kind, other.kind} == {Kind.ARGUMENT, Kind.CONSTRUCTOR}:
                self.learn(frozenset((one, other)), True)

    def assume_run(self, run: Variadic, shape: Shape) -> None:
        """Record which axes a run stands for."""
        before, inner, after = split(shape)
        if run.varying or inner is run or (inner is not None and inner.varying):
            return
        self.learn(run, shape)
        self.assume_equal(run.length, (inner.length if inner else Dim.of(0)) + len(before + after))

    def expose(self, shape: Shape, first: int = 0, last: int = 0) -> Shape:
        """A shape with at least `first` single dims before its run and `last` after it.

        The caller must need a rank of at least `first + last`. A shape with no run is returned
        as it is.
        """
        shape = self.shape(shape)
        before, run, after = split(shape)
        if run is None or (len(before) >= first and len(after) >= last):
            return shape
        middle: Shape = (
            *(unknown_dims(first - len(before)) if before else run.leading(first)),
            Variadic(),
            *unknown_dims(last - len(after)),
        )
        if len(before) > first or len(after) > last:
            # The run may be too short to hold the new dims, which then overlap the known ones.
            least = len(before) + len(after)
            head, tail = max(first, least - last), min(max(last, least - first), len(after))
            return (*before[:head], *middle, *after[len(after) - tail :])
        self.assume_run(run, middle)
        return (*before, *middle, *after)

    def _assume_exact_divisions(self, a: Dim, b: Dim) -> bool:
        # Floors on both sides could make up for each other.
        sides = [[atom for atom in side.atoms if isinstance(atom, Compound)] for side in (a, b)]
        only_left, only_right = set(sides[0]) - set(sides[1]), set(sides[1]) - set(sides[0])
        if only_left and only_right:
            return False
        for atom in only_left | only_right:
            self.learn(atom, True)
        return True
