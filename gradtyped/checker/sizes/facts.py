"""What one path through the code has established about sizes and values."""

from collections.abc import Mapping
from typing import Any

from gradtyped.checker.sizes.dims import (
    Compound,
    Dim,
    Symbol,
    exact_quotient,
    without,
)
from gradtyped.checker.sizes.shapes import MAX_RANK, Shape, Variadic, split
from gradtyped.checker.sizes.verdicts import Verdict, judge


class FactsView:
    """Reads facts. `known` maps a symbol or a run to its value, and an exact division to True."""

    def __init__(self, known: Mapping[Any, Any]) -> None:
        self.known = known

    def size(self, dim: Dim) -> Dim:
        """The size with every solved symbol replaced."""
        if dim.constant is not None or not self.known:
            return dim
        if not self.known.keys().isdisjoint(dim.symbols):
            dim = dim.substitute(self._solution)
        for monomial, factor in dim.terms.items():
            for atom in monomial:
                if type(atom) is Compound and atom in self.known:  # An exact division may cancel.
                    rest = Dim({without(monomial, (atom,)) or (): factor})
                    if (times := exact_quotient(rest, atom.right)) is not None:
                        return self.size(dim - Dim({monomial: factor}) + times * atom.left)
        return dim

    def shape(self, shape: Shape) -> Shape:
        """The shape with its run spelled out as far as it is known."""
        if not self.known or Variadic not in map(type, shape):
            return shape
        before, run, after = split(shape)
        assert run is not None
        length = self.size(run.length).constant
        if run in self.known:
            return self.shape((*before, *self.known[run], *after))
        if length is not None and 0 <= length <= MAX_RANK:
            return (*before, *run.axes(length), *after)
        return shape

    def sharpened(self, dim: Dim) -> Dim:
        """The best form to compute with: solved, unless that would lose the user's own names."""
        solved = self.size(dim)
        if solved is dim or (solved.constant is None and dim.is_declared):
            return dim
        return solved.with_history_of(dim)

    def judge(self, a: Dim, b: Dim) -> Verdict:
        if a == b:
            return Verdict.EQUAL
        verdict = judge(self.size(a), self.size(b), self.known)
        if verdict is Verdict.REQUIREMENT and a.symbol and b.symbol:
            # Tying one name to a constructor size must not hide that it met another name.
            return judge(a, b, self.known)
        return verdict

    def _solution(self, symbol: Symbol) -> Dim | None:
        found = self.known.get(symbol)
        return None if found is None else self.size(found)
