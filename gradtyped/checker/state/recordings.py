"""What a stretch of interpretation did, kept so that it can be done again without interpreting."""

from collections.abc import Sequence
from typing import Any

from gradtyped.checker.sizes.dims import Compound, Dim, Symbol, next_serial
from gradtyped.checker.sizes.shapes import Variadic
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.core import (
    Choice,
    Container,
    External,
    Fraction,
    Instance,
    Record,
    Repeat,
    Unknown,
    Value,
    is_constant,
)
from gradtyped.checker.values.definitions import Class, Function, ModeSwitch, Partial
from gradtyped.checker.values.stores import MISSING, Store, Variables
from gradtyped.checker.values.tensors import Saved, Tensor


class Recording:
    """Begun before the code runs. `given` are the objects that it can reach and may change."""

    def __init__(self, run: Run, given: Sequence[Value] = ()) -> None:
        self.given = given
        self.start = next_serial()
        self.result: Value = None
        self._mark, self._trusted = run.heap.mark(), run.seen.trusted
        self.writes: dict[int, tuple[Store, Store]] = {}
        self.facts: Store = {}
        self.replaced: Store = {}

    def finish(self, run: Run, result: Value) -> bool:
        """Returns whether the code wrote to nothing but `given` and what it made."""
        self.result, self.writes = result, run.heap.changes(self._mark)
        self._trusted = run.seen.trusted - self._trusted
        self.facts = self.writes.pop(id(run.facts.store), (None, {}))[1]
        self.replaced = self.writes.pop(id(run.replaced), (None, {}))[1]
        known = {id(_store(value)) for value in self.given}.union(map(id, self.given))
        return all(
            identity in known or getattr(store, "born", 0) > self.start
            for identity, (store, _) in self.writes.items()
        ) and all(id(old) in known or old.serial > self.start for old in self.replaced)

    @property
    def changes_what_is_given(self) -> bool:
        return any(id(_store(value)) in self.writes for value in self.given)

    @property
    def keeps_a_closure(self) -> bool:
        """Whether a function that it made outlives it, which a replay could not make again."""
        stores = (
            entries for store, entries in self.writes.values() if type(store) is not Variables
        )
        return _has_closure((self.result, *stores))

    def replay(self, run: Run, given: Sequence[Value] = ()) -> Value:
        """Do the same to these objects, which are like the first ones, and give the result."""
        copier = _Copier(self, run, given)
        for old, new in zip(self.given, given, strict=True):
            copier.fill(old, new)
            if old in self.replaced if type(old) is Tensor else False:
                run.heap.write(run.replaced, new, copier.copy(self.replaced[old]))
        result = copier.copy(self.result)
        for key, value in self.facts.items():
            if value is not MISSING and (fact := copier.key(key)) not in run.facts.store:
                run.facts.learn(fact, copier.copy(value))
        run.steps += len(copier.copies) // 12 + copier.renamed
        run.seen.trusted += self._trusted
        return result


def _has_closure(value: Value) -> bool:
    if isinstance(value, Function | Class):
        return not value.lasting
    if isinstance(value, Partial):
        return _has_closure((value.function, value.arguments, value.keywords))
    if isinstance(value, ModeSwitch):
        return _has_closure(value.function)
    if isinstance(value, Choice | Repeat):
        return _has_closure(value.options if isinstance(value, Choice) else value.items)
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, tuple) else ()
    return any(map(_has_closure, parts))


def _store(value: Value) -> Store | None:
    if isinstance(value, Instance):
        return value.attributes
    return value.store if isinstance(value, Container) else None


class _Copier:
    """Makes anew all that the recorded code made, its unknown sizes included."""

    def __init__(self, recording: Recording, run: Run, given: Sequence[Value]) -> None:
        self.recording = recording
        self.start = recording.start
        self.heap = run.heap
        self.renamed = 0
        self.copies: dict[int, Any] = dict(zip(map(id, recording.given), given, strict=True))

    def copy(self, value: Any) -> Any:
        if is_constant(value) or type(value) is External:
            return value
        if id(value) not in self.copies:
            self.copies[id(value)] = self._made(value)
        return self.copies[id(value)]

    def key(self, key: Any) -> object:
        if isinstance(key, Compound):
            return next(iter(self._size(Dim({(key,): 1})).atoms), key)
        return frozenset(map(self.copy, key)) if isinstance(key, frozenset) else self.copy(key)

    def fill(self, old: Value, new: Value) -> None:
        source, target = _store(old), _store(new)
        if source is not None and target is not None and id(source) in self.recording.writes:
            for key, value in self.recording.writes[id(source)][1].items():
                self.heap.write(target, key, self.copy(value))
            vars(target).update({k: v for k, v in vars(source).items() if k != "born"})

    def _made(self, value: Any) -> Any:
        kind = type(value)
        if kind is Dim:
            return self._size(value)
        if kind is tuple:
            return tuple(map(self.copy, value))
        if kind is dict:
            return {key: self.copy(part) for key, part in value.items()}
        if kind is Record:
            return Record(dict(zip(value.fields, map(self.copy, value), strict=True)), value.cls)
        if kind is Choice:
            return Choice(self.copy(value.options), value.free)
        if kind is Repeat:
            return value.of(self.copy(value.items), self.copy(value.count))
        if kind is Partial:
            return Partial(*map(self.copy, (value.function, value.arguments, value.keywords)))
        if kind is ModeSwitch:
            return ModeSwitch(value.settings, self.copy(value.function))
        if kind is Function or kind is Class:
            scope = value.home if kind is Function else value.scope
            is_closure = not value.lasting and scope.variables.born > self.start
            return Unknown() if is_closure else value
        is_young = kind is not type and getattr(value, "serial", 0) > self.start
        return self._young(value) if is_young else value

    def _young(self, value: Any) -> Any:
        new: Any
        if isinstance(value, Tensor):
            if self.recording.replaced.get(value, MISSING) is not MISSING:
                return self.copy(self.recording.replaced[value])
            new = value.with_shape(self.copy(value.shape))
            saved = value.history.saved
            return new.with_history(new.history._replace(saved=self.copy(saved))) if saved else new
        if isinstance(value, Saved):
            return Saved()
        if isinstance(value, Instance | Container):
            new = self.copies[id(value)] = value.blank_copy()
            self.fill(value, new)
        elif isinstance(value, Symbol):
            new = Symbol(value.name, value.kind, value.minimum, value.owner)
            new.varying = value.varying
        elif isinstance(value, Variadic):
            new = value.like(self.copy)
        elif isinstance(value, Fraction):
            new = Fraction(self.copy(value.top), self.copy(value.bottom))
        else:
            self.copies[id(value)] = Unknown()  # For a source that leads back here.
            new = self.copies[id(value)] = value.like(self.copy)
            new.attributes = {key: self.copy(part) for key, part in value.attributes.items()}
        return new

    def _size(self, size: Dim) -> Dim:
        if all(s.serial < self.start and self.copies.get(id(s), s) is s for s in size.symbols):
            return size
        self.renamed += len(size.terms) > 1
        renamed = size.substitute(lambda symbol: Dim({(self.copy(symbol),): 1}))
        renamed = renamed.with_history_of(size)
        renamed.parts = tuple(map(self.copy, size.parts))
        return renamed
