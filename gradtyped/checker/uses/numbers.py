"""Numbers for the sizes that a use leaves open."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import copy
from itertools import chain
from typing import Any

from gradtyped.checker.sizes.dims import Compound, Dim, Kind, Symbol, product
from gradtyped.checker.sizes.facts import FactsView
from gradtyped.checker.sizes.shapes import plain
from gradtyped.checker.state.findings import Finding
from gradtyped.checker.state.run import LIKELY
from gradtyped.checker.values.tensors import Tensor

Point = dict[Symbol, int]
Wishes = Mapping[Any, int]
# The symbols of a condition, and its test.
Condition = tuple[frozenset[Symbol], Callable[[Point], bool]]

_AXES = (5, 7, 9, 11, 13, 8, 12, 16, 24)
_SETTINGS = (16, 24, 32, 40, 48, 64, 96, 128, 192, 256)
_DIVISORS = (2, 4, 3, 8, 1)
_SMALL, _LARGEST, _MOST_TRIES = 16, 1024, 8000


def conditions_in(facts: FactsView) -> Iterator[Condition]:
    """The exact divisions and the equations that no symbol could be solved for."""

    def equal(a: Dim, b: Dim) -> Condition:
        # Unlike `facts.size`, this keeps the divisions whose exactness is to be ensured.
        gap = (a - b).substitute(lambda symbol: facts.size(Dim({(symbol,): 1})))
        return gap.symbols, lambda point: gap.value_at(point) == 0

    for key, value in facts.known.items():
        match key:
            case Compound() if value is True:
                yield equal(Dim({(key,): 1}) * key.right, key.left)
            case (Dim() as a, Dim() as b):
                yield equal(a, b)


class Solver:
    """It keeps the sizes of a `finding` apart, and leaves none of its operands empty."""

    def __init__(self, facts: FactsView, finding: Finding | None = None) -> None:
        self.facts, self.finding, self.defaults = facts, finding, Point()
        sizes = [solved for _, solved in finding.sizes] if finding else []
        # Whether no numbers fit, even where none has been chosen.
        self.is_stuck = False
        self.needed = {symbol for size in sizes for symbol in size.symbols}
        operands = [v for v in finding.arguments if isinstance(v, Tensor)] if finding else []
        self._positive = [facts.size(size) for tensor in operands for size in plain(tensor.shape)]
        if finding and finding.is_by_chance:
            self._positive += sizes[0] - 1, sizes[1] - 1, product([sizes[0] - sizes[1]] * 2)

    def knowing(self, facts: FactsView) -> "Solver":
        """One that meets the conditions of another run too."""
        other = copy(self)
        other.facts = FactsView({**self.facts.known, **facts.known})
        return other

    def choose(self, sizes: list[Dim], chosen: Wishes, usual: Wishes) -> Point:
        """A number for each symbol. They meet the conditions, if a short search can find such.

        What is `chosen` comes first. What is `usual` counts where the code gives no hint.
        """
        known, point, tries, largest = self.facts.known, Point(), 0, _LARGEST
        wanted = {symbol for size in sizes for symbol in size.symbols}
        conditions = [*conditions_in(self.facts), *map(_is_positive, {*sizes, *self._positive})]
        atoms = chain(known, *(size.atoms for size in sizes))
        divisors = {s for atom in atoms if isinstance(atom, Compound) for s in atom.right.symbols}
        order = sorted(wanted, key=lambda s: (s.kind, s not in divisors, s.serial))

        def candidates(symbol: Symbol) -> Iterable[int]:
            first = [wishes[symbol] for wishes in (chosen, self.defaults) if symbol in wishes]
            if symbol.kind is Kind.CONSTRUCTOR:
                first += _apart(_DIVISORS if symbol in divisors else _SETTINGS, point)
            elif symbol.kind is Kind.UNKNOWN:
                likely = self.facts.size(known.get((symbol, LIKELY), Dim.of(usual.get(symbol, 2))))
                first.append(likely.value_at(point) if likely.symbols <= point.keys() else 1)
            else:
                first += [usual[symbol]] if symbol in usual else []
                first += (2, 3) if symbol.is_batch else _apart(_AXES, point)
            return dict.fromkeys(chain(first, range(2, largest + 1), (1,)))

        def extend(position: int) -> bool:
            nonlocal tries
            if position == len(order):
                return True
            symbol = order[position]
            due = [test for symbols, test in conditions if symbols - point.keys() == {symbol}]
            for point[symbol] in candidates(symbol):  # noqa: B020
                tries += 1
                if all(test(point) for test in due) and extend(position + 1):
                    return True
                if tries > _MOST_TRIES // (10 if chosen or usual else 1):
                    break
            del point[symbol]
            return False

        if not self.is_stuck and extend(0):
            return point
        # An early number may be at fault, which a search among many later ones never gets back to.
        tied = {s for symbols, _ in conditions if len(symbols) > 1 for s in symbols}
        order, tries, largest = sorted(order, key=lambda s: s not in tied), 0, _SMALL
        if self.is_stuck or not extend(0):
            self.is_stuck |= not (chosen or usual)
            conditions, tries = [], 0
            extend(0)
        return point


def _is_positive(size: Dim) -> Condition:
    return size.symbols, lambda point: size.value_at(point) > 0


def _apart(numbers: Iterable[int], point: Point) -> list[int]:
    """Sizes that differ show which is which."""
    return sorted(numbers, key=lambda number: number in point.values())
