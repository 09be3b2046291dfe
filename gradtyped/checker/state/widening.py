"""The join at the head of a loop, which must stop changing after a few passes."""

from functools import reduce

from gradtyped.checker.sizes.dims import Dim, Kind, next_serial
from gradtyped.checker.sizes.shapes import Shape, Variadic
from gradtyped.checker.state.heap import Changes
from gradtyped.checker.state.joins import Join
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.arrays import Array
from gradtyped.checker.values.core import (
    Container,
    Dict,
    Instance,
    Items,
    List,
    Record,
    Repeat,
    Unknown,
    Value,
    is_exact,
    unknown_items,
)
from gradtyped.checker.values.stores import Store
from gradtyped.checker.values.tensors import Tensor
from gradtyped.checker.values.traversal import reachable


class Summary:
    """One loop whose passes are not counted. What is younger than `start` was made by it."""

    def __init__(self) -> None:
        self.start = next_serial()
        # The count of what the loop appends, until the loop is over.
        self.count = Dim.unknown()

    def owns(self, item: Value) -> bool:
        return isinstance(item, Repeat) and item.count is self.count

    def mark_varying(self, items: Items) -> None:
        """Sizes that a pass made up differ from one appended element to the next."""
        for value in reachable(items):
            if isinstance(value, Instance | Container) and value.serial > self.start:
                store = value.attributes if isinstance(value, Instance) else value.store
                store.is_shared = True
            if isinstance(value, Repeat):
                value = value.count
            if isinstance(value, Array):
                value = value.tensor
            if isinstance(value, Unknown) and value.serial > self.start:
                value = value.as_size()
            for item in value.shape if isinstance(value, Tensor) else (value,):
                made = item.symbols if isinstance(item, Dim) else (item,)
                for unknown in made if isinstance(item, Dim | Variadic) else ():
                    unknown.varying |= unknown.serial > self.start  # type: ignore[attr-defined]


class Widening(Join):
    """Joins the state at the head of a loop with the state after one more pass."""

    def __init__(self, run: Run, summary: Summary, one_pass: Changes) -> None:
        super().__init__(run, {}, one_pass)
        self.summary = summary

    def unknown_size(self, a: Dim, b: Dim) -> Dim:
        minimum = self.minimum(a, b)
        if a.symbol and self._is_widened(a) and a.symbol.minimum in (None, minimum):
            return a
        return Dim.unknown(minimum=minimum)

    def has_other_names(self, value: Instance | List | Dict, store: Store) -> bool:
        return value.serial < self.summary.start

    def unknown_run(self, a: Shape) -> Variadic:
        match a:
            case (Variadic() as run,) if run.serial > self.summary.start:
                return run
        return Variadic()

    def unknown(self, a: Value, b: Value) -> Unknown:
        joined = super().unknown(a, b)
        if type(a) is not Unknown or a.serial < self.summary.start or a.type is not joined.type:
            return joined
        return a if joined.has_size or not a.has_size or self._is_widened(a.as_size()) else joined

    def uneven(self, a: Items, b: Items, shared: int) -> Items:
        last = a[-1] if a else None
        if shared == len(a) and not self.summary.owns(last):
            return (*a, Repeat(b[shared:], self.summary.count))
        if shared == len(a) and isinstance(last, Repeat):
            items = self._one_pass(last.items, b[shared:])
            return a if items is last.items else (*a[:-1], Repeat(items, last.count))
        match a:
            case (Repeat(items=(_,), optional=True) as last,):
                element = self._any_of((*last.items, *b))
                return a if element is last.items[0] else (Repeat((element,), optional=True),)
        return (Repeat((self._any_of(a + b),), optional=True),)

    def _any_of(self, items: Items) -> Value:
        """For a list that does not simply grow at its end. Tensors and rows are worth keeping."""
        leaves = [
            leaf for item in items for leaf in (item.items if isinstance(item, Repeat) else (item,))
        ]
        options = (one for leaf in leaves for one in getattr(leaf, "options", (leaf,)))
        if {type(one) for one in options if one is not None} in (
            {Tensor},
            {Array},
            {tuple},
            {Record},
        ):
            element = reduce(self.values, leaves)
            self.summary.mark_varying((element,))
            return element
        return items[0] if type(items[0]) is Unknown and items[0].type is None else Unknown()

    def _one_pass(self, a: Items, b: Items) -> Items:
        """Join what two passes append."""
        if len(a) != len(b):
            return a if _is_unknown(a) else unknown_items()
        joined = tuple(map(self._appended, a, b))
        return a if all(x is y for x, y in zip(a, joined, strict=True)) else joined

    def _appended(self, a: Value, b: Value) -> Value:
        if is_exact((a, b)):
            return self.values(a, b)
        if not (isinstance(a, Repeat) and isinstance(b, Repeat)):
            return a if _is_unknown((a,)) else unknown_items()[0]
        items, count = self._one_pass(a.items, b.items), self.size(a.count, b.count)
        same = (
            items is a.items and count is a.count and a.optional >= b.optional and a.once <= b.once
        )
        return a if same else Repeat(items, count, a.optional or b.optional, a.once and b.once)

    def _is_widened(self, size: Dim) -> bool:
        symbol = size.symbol
        return bool(symbol and symbol.kind is Kind.UNKNOWN and symbol.serial > self.summary.start)


def _is_unknown(items: Items) -> bool:
    match items:
        case (Repeat(items=(Unknown(),), optional=True),):
            return True
    return False
