"""A model's constructor and `forward` are interpreted once for arguments that look the same."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from gradtyped.checker.sizes.dims import Atom, Compound, Dim, Kind, Symbol
from gradtyped.checker.sizes.shapes import Variadic
from gradtyped.checker.state.recordings import Recording
from gradtyped.checker.state.run import CHANGED, DOOMED, Run
from gradtyped.checker.values.core import (
    CONSTANT_TYPES,
    Choice,
    Dict,
    External,
    Instance,
    Items,
    Keywords,
    List,
    Record,
    Repeat,
    Unknown,
    Value,
)
from gradtyped.checker.values.definitions import Function, Partial
from gradtyped.checker.values.tensors import DType, Saved, Tensor

T = TypeVar("T")

_LAYER_NUMBERS = ("layer_id", "layer_idx", "layer_index")
# These stand for themselves. A bool or a float would be taken for the int that it equals.
_PLAIN = frozenset({int, str, type(None)})


def call(run: Run, function: Function, values: Keywords, follow: Callable[[], Value]) -> Value:
    looks = _Looks(run, numbers_matter=not (run.given.is_scenario and function.is_forward))
    context = (
        function.node,
        run.mode,
        run.doubt,
        run.is_likely,
        run.given.free > 0,
        run.given.is_combinator,
        run.facts.store.get(CHANGED),
        run.is_building_a_spec,
    )
    key: Items = context, tuple(values), looks.of(tuple(values.values()))
    if looks.has_hidden_sizes:
        key += tuple(value for value in looks.objects if type(value) is Symbol)
    run.steps += len(looks.objects) // 24
    if looks.has_closure or DOOMED in run.facts.store:
        return follow()
    if (earlier := run.memo.get(key)) is not None:
        return earlier.replay(run, looks.objects)
    recording = Recording(run, looks.objects)
    before, closures = (len(run.findings), run.global_reads), run.closures
    result = follow()
    is_repeatable = (
        before == (len(run.findings), run.global_reads)
        and not (run.over_budget or DOOMED in run.facts.store)
        and all(value.is_untouched for value in looks.objects if type(value) is Unknown)
    )
    if (
        is_repeatable
        and recording.finish(run, result)
        and not (run.closures > closures and recording.keeps_a_closure)
        and not (looks.has_numbers and recording.changes_what_is_given)
    ):
        run.memo[key] = recording
    return result


class _Looks:
    """All that a call can tell of its arguments. `objects` are those with an identity.

    So are sizes without a name: what holds for one of them holds for any other.
    """

    def __init__(self, run: Run, *, numbers_matter: bool) -> None:
        self.run = run
        self.numbers_matter = numbers_matter
        # Whether the numbers of layers in their stack have been left out.
        self.has_numbers = False
        self.objects: list[Value] = []
        self.has_closure = False
        # Whether an unknown value may hold some of the nameless sizes, unseen.
        self.has_hidden_sizes = False
        self._places: dict[int, object] = {}
        self._nameless = 0

    def of(self, value: Value) -> object:
        kind = type(value)
        if kind in CONSTANT_TYPES:
            return kind, value
        if type(value) is tuple:
            return (), *[part if type(part) in _PLAIN else self.of(part) for part in value]
        if type(value) is Dim:
            size = value.constant or self._solved(value, self.run.facts.size(value), self._size)
            parts = value.parts and self.of(value.parts)
            return size, value.inserted, value.negated, value.is_batch, parts, value.stated
        if (resolved := self.run.resolve(value)) is not value:
            return self.of(resolved)
        self._nameless += kind is Variadic
        if id(value) in self._places:
            return self._places[id(value)]
        if type(value) is Tensor:
            self._meet(value)
            shape = self._solved(value.shape, self.run.facts.shape(value.shape), self.of)
            device, saved = value.device, value.history.saved
            place = device.type, device.index, id(device.placement), device.cause
            origin = value.history._replace(saved=()) if saved else value.history
            traits = value.layout, value.grad, origin, value.reach and value.reach.most
            return shape, value.dtype, place, traits, value.registered, *map(self.of, saved)
        if kind is Saved:
            self._meet(value)
            return Saved
        if isinstance(value, Instance):
            self._meet(value)
            table = value.attributes
            inside = self._table(table if self.numbers_matter else self._unnumbered(table))
            return value.cls, value.exact, table.is_shared, table.unsteady, inside
        if isinstance(value, Record):
            return value.fields, *map(self.of, value)
        if isinstance(value, List | Dict):
            self._meet(value)
            inside = self.of(value.items) if isinstance(value, List) else self._table(value.entries)
            return type(value), value.store.is_shared, inside
        return self._other(value)

    def _solved(self, written: T, solved: T, looks_of: Callable[[T], object]) -> object:
        """The call may hand on either form, so a replay must find its like for both."""
        before, looks = self._nameless, looks_of(solved)
        is_enough = solved is written or self._nameless == before
        return looks if is_enough else (looks, looks_of(written))

    def _size(self, size: Dim) -> object:
        if size.constant is not None:
            return size.constant
        return frozenset([(k, *map(self._atom, monomial)) for monomial, k in size.terms.items()])

    def _atom(self, atom: Atom) -> object:
        if not any(map(_is_nameless, atom.symbols)):
            return atom
        if isinstance(atom, Compound):
            is_exact = atom in self.run.facts.store
            return atom.operator, self._size(atom.left), self._size(atom.right), is_exact
        assert isinstance(atom, Symbol)
        self._nameless += 1
        return self._places.get(id(atom)) or self._meet(atom), atom.minimum, atom.owner

    def _other(self, value: Value) -> object:
        if isinstance(value, Variadic) and not (value.name or value.varying):
            self._meet(value)
            sizes = value.length, value.count_of_elements, *value.known_axes
            return Variadic, value.is_mask, value.has_an_axis, self.of(sizes)
        if isinstance(value, External):
            return External, value.path
        if isinstance(value, Unknown):
            facts = self.run.facts.store
            known = facts.get((value, bool)), facts.get((value, None))
            if type(value) is not Unknown or not value.is_untouched or value.is_setting:
                self.has_hidden_sizes |= not (value.is_setting or value.is_untouched)
                return value, known
            self._meet(value)
            return value.type, value.free, value.is_input, value.place, value.source is None, known
        if isinstance(value, Choice):
            self._meet(value)
            return Choice, value.free, self.of(value.options)
        if isinstance(value, Repeat):
            return Repeat, value.optional, value.once, self.of(value.count), self.of(value.items)
        if isinstance(value, Partial):
            return Partial, self.of((value.function, value.arguments)), self._table(value.keywords)
        if isinstance(value, slice):
            return slice, self.of((value.start, value.stop, value.step))
        if isinstance(value, dict):  # A part of a configuration file.
            return type(value), self._table(value)
        # The variables around it may have changed by the next call.
        self.has_closure |= isinstance(value, Function) and not value.lasting
        return value.names if isinstance(value, DType) else (type(value), value)

    def _unnumbered(self, table: Mapping[Any, Value]) -> Mapping[Any, Value]:
        """Layers that differ only in their number give the same shapes, past the first two."""
        if table.keys().isdisjoint(_LAYER_NUMBERS):
            return table
        numbers = {n: v for n in _LAYER_NUMBERS if type(v := table.get(n)) is int and v > 1}
        self.has_numbers |= bool(numbers)
        return {**table, **dict.fromkeys(numbers, ...)} if numbers else table

    def _table(self, entries: Mapping[Any, Value]) -> object:
        return tuple(entries), self.of(tuple(entries.values()))

    def _meet(self, value: Value) -> object:
        place = self._places[id(value)] = ..., len(self.objects)
        self.objects.append(value)
        return place


def _is_nameless(symbol: Symbol) -> bool:
    return symbol.kind is Kind.UNKNOWN and not (symbol.name or symbol.varying)
