"""Where paths meet: one state that holds whichever path was taken."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from gradtyped.checker.sizes.dims import UNNAMED_INT, Dim, next_serial
from gradtyped.checker.sizes.facts import FactsView
from gradtyped.checker.sizes.shapes import Shape, Variadic, may_be_a_scalar, split
from gradtyped.checker.state.heap import Changes
from gradtyped.checker.state.run import DEVICE_TESTED, DOOMED, WITHOUT_GPU, Path, Run
from gradtyped.checker.values.arrays import Array
from gradtyped.checker.values.core import (
    NARROWABLE,
    OTHER_KEYWORDS,
    Attributes,
    Choice,
    Contents,
    Dict,
    Instance,
    Items,
    List,
    Record,
    Repeat,
    Unknown,
    Value,
    is_constant,
    is_exact,
    is_on_the_cpu,
    place_of,
    unknown_items,
)
from gradtyped.checker.values.outside import from_outside, origin_of
from gradtyped.checker.values.stores import MISSING, Knowledge, Replacements, Store
from gradtyped.checker.values.tensors import (
    ARGUMENT_DEVICE,
    DEFAULT_DEVICE,
    GPU,
    INPUT_DEVICE,
    UNKNOWN_DEVICE,
    Device,
    DType,
    Placement,
    Tensor,
    Traits,
)

MAX_OPTIONS = 8


def merge(run: Run, paths: Sequence[Path]) -> Value:
    """Apply the join of paths that all began at the current state, and return its value."""
    failures = [_learned(run, path, DOOMED) for path in paths]
    # A path that fails never gets here, so it takes nothing away from the others.
    live = [path for path, failure in zip(paths, failures, strict=True) if not failure] or paths
    live = [path for path in live if not _learned(run, path, WITHOUT_GPU)] or live
    joined = reduce(lambda a, b: Join(run, a.changes, b.changes).paths(a.value, b.value), live)
    run.heap.apply(joined.changes)
    if all(failures):
        run.facts.learn(DOOMED, True if True in failures else failures[0])
    return joined.value


def _learned(run: Run, path: Path, fact: str) -> object:
    learned = path.changes.get(id(run.facts.store))
    return learned and learned[1].get(fact)


def either(run: Run, values: Sequence[Value]) -> Value:
    """A value that is one of these."""
    return merge(run, [Path({}, value) for value in values]) if values else Unknown()


class Side:
    """One path's view of the heap, which itself stands where the paths parted."""

    def __init__(self, run: Run, changes: Changes) -> None:
        self.changes = changes
        self.replaced = run.replaced
        self.facts = FactsView(self.view(run.facts.store))

    def view(self, store: Store) -> Any:
        entry = self.changes.get(id(store))
        return store if entry is None else store | entry[1]

    def get(self, store: Store, key: object) -> Any:
        entry = self.changes.get(id(store))
        return entry[1][key] if entry and key in entry[1] else store.get(key, MISSING)

    def resolve(self, value: Value) -> Value:
        while type(value) is Tensor and (later := self.get(self.replaced, value)) is not MISSING:
            value = later
        if isinstance(value, NARROWABLE) and value in self.facts.known:
            return self.resolve(self.facts.known[value])
        return value


class Join:
    """The join of two paths. Each method returns its first argument if that covers the second."""

    def __init__(self, run: Run, left: Changes, right: Changes) -> None:
        self.run = run
        self.left = Side(run, left)
        self.right = Side(run, right)
        self.start = next_serial()
        self.result: Changes = {}
        # What the entry that is being joined held where the paths parted.
        self.old: Value = None
        self.sizes: dict[tuple[Dim, Dim], Dim] = {}
        # With the tuples themselves, which keeps their ids from being used again.
        self.tuples: dict[tuple[int, int], tuple[Items, Items, Items]] = {}
        self.objects: dict[tuple[int, int], Value] = {}
        # Whether only one of the paths has put a model on a GPU.
        self.chooses_a_device = False

    def paths(self, a: Value, b: Value) -> Path:
        left, right = self.left.changes, self.right.changes
        for identity, (store, entries) in (left | right).items():
            in_both = identity in left and identity in right
            if not in_both and type(store) is Knowledge:
                continue
            # An empty store is an object that only one path made, so there is nothing to join.
            if in_both or store or type(store) is Replacements:
                keys = left[identity][1] | entries if in_both else entries
                joined = ((key, self.entry(store, key)) for key in keys)
                entries = {
                    key: value for key, value in joined if value is not store.get(key, MISSING)
                }
            if entries:
                self.result[identity] = store, entries
        self.old = None
        value = self.values(a, b)
        if self.chooses_a_device:
            self._free_new_weights()
        return Path(self.result, value)

    def _free_new_weights(self) -> None:
        """Layers that only the path on the CPU has built are on the device that is chosen."""
        tables = [entries for store, entries in self.result.values() if type(store) is Attributes]
        _, moved = self.result.get(key := id(self.run.replaced), (None, {}))
        for value in (value for table in tables for value in table.values()):
            now = moved.get(value, value) if type(value) is Tensor else None
            if now and now.registered and now.device == DEFAULT_DEVICE:
                moved[value] = now.with_device(INPUT_DEVICE)
                self.result[key] = self.run.replaced, moved

    def entry(self, store: Store, key: object) -> Value:
        a, b = self.left.get(store, key), self.right.get(store, key)
        if a is b:
            return a
        if isinstance(store, Knowledge):
            return a if type(a) is type(b) and a == b else store.get(key, MISSING)
        if isinstance(store, Replacements):
            joined = self.values(self.left.resolve(key), self.right.resolve(key))
            return MISSING if joined is key else joined
        if a is MISSING or b is MISSING:
            side = self.left if a is MISSING else self.right
            if not isinstance(store, Attributes) or side.get(store, None) is MISSING:
                return b if a is MISSING else a
            if isinstance(side.get(store, None), Unknown):
                return Unknown()
        self.old = store.get(key)
        joined = self.contents(a, b) if isinstance(store, Contents) else self.values(a, b)
        if type(store) is dict and not isinstance(joined, Unknown):
            return Unknown()  # The parts of an unknown value stay unknown.
        if isinstance(joined, Dim) and self.run.frame.module.is_project:
            self.name(joined, str(key))
        return joined

    def name(self, size: Dim, name: str) -> None:
        """An int that this join has just made takes the name of the variable that holds it."""
        symbol = size.symbol
        if symbol is not None and symbol.owner is UNNAMED_INT and symbol.serial > self.start:
            symbol.name, symbol.owner = name, None

    def values(self, a: Value, b: Value) -> Value:
        if a is b:
            return a
        now_a, now_b = self.left.resolve(a), self.right.resolve(b)
        for given, other in (now_a, now_b), (now_b, now_a):
            if other is None and type(given) is Unknown and given.was_used_as_tensor:
                return Choice((None, given))
        if type(now_a) is Unknown and now_a is not now_b and now_b is not MISSING:
            return self.unknown(now_a, now_b)
        joined = now_a if now_a is now_b else self._alike(now_a, now_b)
        if joined is _UNLIKE:
            joined = self._choice(now_a, now_b)
        return joined

    def size(self, a: Dim, b: Dim) -> Dim:
        if a == b or self.right.facts.size(a) == self.right.facts.size(b):
            return a
        if self.left.facts.size(a) == self.left.facts.size(b):
            return b
        solved = self.left.facts.size(a)
        return solved if solved == self.right.facts.size(b) else self.unknown_size(a, b)

    def unknown_size(self, a: Dim, b: Dim) -> Dim:
        return self.sizes.setdefault((a, b), Dim.unknown(minimum=self.minimum(a, b)))

    @staticmethod
    def minimum(*dims: Dim) -> int | None:
        signed = any(s.minimum is None for dim in dims for s in dim.symbols)
        return None if signed or any(k < 0 for dim in dims for k in dim.terms.values()) else 0

    def has_other_names(self, value: Instance | List | Dict, store: Store) -> bool:
        """An object that is older than the paths cannot be replaced by a summary of two."""
        return None in store

    def unknown_run(self, a: Shape) -> Variadic:
        return Variadic()

    def unknown(self, a: Value, b: Value) -> Unknown:
        x, y = origin_of(a), origin_of(b)
        if x and y and (shared := _device(x[0], y[0])) != UNKNOWN_DEVICE:
            batch = None if x[1] is None or y[1] is None else self.size(x[1], y[1])
            return from_outside(shared, batch)
        types = {_python_type(a), _python_type(b)}
        parts = [v.source if isinstance(v, Unknown) else v for v in (a, b)]
        owners = [part for part in parts if isinstance(part, Instance | List | Dict | Choice)]
        sizes = [v.as_size() for v in (a, b) if isinstance(v, Unknown) and v.has_size]
        joined = Unknown(
            type=types.pop() if len(types) == 1 else None,
            source=owners[0] if owners else None,
            size=sizes[0] if len(sizes) == 2 and sizes[0] == sizes[1] else None,
            place=None if any(map(is_on_the_cpu, (a, b))) else place_of(a, b),
        )
        joined.is_input = all(isinstance(v, Unknown) and v.is_input for v in (a, b))
        if device := self.left_behind(a, b):
            joined.if_a_tensor(Tensor((Variadic(has_an_axis=True),), traits=Traits(device)))
        return joined

    def left_behind(self, a: Value, b: Value) -> Device | None:
        """That of a tensor which one path makes on the CPU, where the other has one that moves.

        Neither has chosen a device, so the tensor is on the CPU whenever its path is taken.
        """
        made, other = (a, b) if isinstance(a, Tensor) and a.device.origin else (b, a)
        if not (isinstance(made, Tensor) and made.device.origin and self.left.changes):
            return None  # Without changes, they are two elements or a loop's passes.
        if made is self.old or made.device.was_moved or made.is_placeholder:
            return None
        place, is_trained = place_of(other), getattr(other, "grad", False) is not False
        if not place or place.type or not (is_trained or place.placement is Placement.ARGUMENT):
            return None
        is_tested = any(DEVICE_TESTED in side.facts.known for side in (self.left, self.right))
        if is_tested or may_be_a_scalar(made.shape):
            return None
        device = Device("cpu", placement=Placement.DEFAULT)
        device.origin, device.forks = made.device.origin, self.run.forks
        return device

    def shape(self, a: Shape, b: Shape) -> Shape:
        if a == b or self.right.facts.shape(a) == self.right.facts.shape(b):
            return a
        seen_right = self.right.facts.shape(a)
        original, a, b = a, self.left.facts.shape(a), self.right.facts.shape(b)
        if len(seen_right) == len(b) and all(map(self._same_on_right, seen_right, b)):
            return original
        (a_before, a_run, a_after), (b_before, b_run, b_after) = split(a), split(b)
        if a_run is b_run and len(a) == len(b) and len(a_before) == len(b_before):
            runs: Shape = (a_run,) if a_run else ()
            return (*map(self.size, a_before, b_before), *runs, *map(self.size, a_after, b_after))
        a_after, b_after = a_after if a_run else a_before, b_after if b_run else b_before
        last = min(len(a_after), len(b_after))
        tail = map(self.size, a_after[len(a_after) - last :], b_after[len(b_after) - last :])
        run = self.unknown_run(a[: len(a) - last])
        run.has_an_axis = not (may_be_a_scalar(a) or may_be_a_scalar(b))
        return (run, *tail)

    def _same_on_right(self, a: Dim | Variadic, b: Dim | Variadic) -> bool:
        if isinstance(a, Dim) and isinstance(b, Dim):
            return self.right.facts.size(a) == self.right.facts.size(b)
        return a is b

    def contents(self, a: Value, b: Value) -> Value:
        if isinstance(a, tuple) and isinstance(b, tuple):
            return self.items(a, b)
        if not (isinstance(a, dict) and isinstance(b, dict)):
            return self.unknown(a, b)
        joined = {key: self.values(value, b[key]) for key, value in a.items() if key in b}
        if a.keys() != b.keys():
            joined[OTHER_KEYWORDS] = a.get(OTHER_KEYWORDS, Unknown())
        return a if joined.keys() == a.keys() and all(joined[k] is a[k] for k in a) else joined

    def items(self, a: Items, b: Items) -> Items:
        pairs = list(zip(a, b, strict=False))
        if len(a) == len(b) and all(x is y or is_exact((x, y)) for x, y in pairs):
            joined = tuple(self.values(x, y) for x, y in pairs)
            return a if all(x is y for x, y in zip(a, joined, strict=True)) else joined
        shared = next((i for i, (x, y) in enumerate(pairs) if x is not y), len(pairs))
        return self.uneven(a, b, shared)

    def uneven(self, a: Items, b: Items, shared: int) -> Items:
        """Sequences that agree on their first `shared` items, but not in length."""
        rests = [rest for rest in (a[shared:], b[shared:]) if rest]
        if sum(map(_count, rests)) > 4 * MAX_OPTIONS:
            return (*a[:shared], *unknown_items())
        return (*a[:shared], *(Repeat(rest, once=True) for rest in rests))

    def _alike(self, a: Value, b: Value) -> Value:
        """The join of two values of one kind, as a value of that kind."""
        if is_constant(a) and type(a) is type(b) and a == b:
            return a
        if isinstance(a, Tensor) and isinstance(b, Tensor):
            return self._tensor(a, b)
        if isinstance(a, Array) and isinstance(b, Array):
            shape, dtype = self.shape(a.shape, b.shape), a.dtype | b.dtype
            is_covered = (shape, dtype) == (a.shape, a.dtype) and a.elements in (None, b.elements)
            return a if is_covered else Array(shape, dtype)
        if isinstance(a, int | Dim) and isinstance(b, int | Dim) and bool not in (type(a), type(b)):
            size = self.size(Dim.of(a), Dim.of(b))
            if size.symbol is not None and size.symbol.serial > self.start:
                size.symbol.owner = UNNAMED_INT
            return a if size == a else size
        if isinstance(a, tuple) and isinstance(b, tuple) and len(a) == len(b):
            if (id(a), id(b)) not in self.tuples:
                self.tuples[id(a), id(b)] = self.items(a, b), a, b
            items = self.tuples[id(a), id(b)][0]
            if isinstance(a, Record) and isinstance(b, Record) and a.fields == b.fields:
                return a if items is a else Record(dict(zip(a.fields, items, strict=True)), a.cls)
            return tuple(items) if isinstance(items, Record) else items
        if isinstance(a, DType) and isinstance(b, DType):
            return a if b.names <= a.names else DType(a.names | b.names)
        if isinstance(a, Device) and isinstance(b, Device):
            return _picked(a, b)
        if isinstance(a, Instance) and isinstance(b, Instance) and a.cls is b.cls:
            return self._instance(a, b)
        if isinstance(a, List | Dict) and isinstance(b, List | Dict) and type(a) is type(b):
            return self._container(a, b)
        if _python_type(a) is _python_type(b) in (bool, float) or Unknown in (type(a), type(b)):
            return _UNLIKE if a is MISSING or b is MISSING else self.unknown(a, b)
        return _UNLIKE

    def _choice(self, a: Value, b: Value) -> Value:
        known = a.options if isinstance(a, Choice) else (a,)
        options = list(known)
        for new in b.options if isinstance(b, Choice) else (b,):
            for position, option in enumerate(options):
                now = self.left.resolve(option), self.right.resolve(new)
                joined = option if option is new else self._alike(*now)
                if joined is not _UNLIKE:
                    options[position] = joined
                    break
            else:
                options.append(new)
        if len(options) == len(known) and all(x is y for x, y in zip(known, options, strict=True)):
            return a
        return Choice(tuple(options)) if len(options) <= MAX_OPTIONS else self.unknown(a, b)

    def _tensor(self, a: Tensor, b: Tensor) -> Tensor:
        shape, dtype = self.shape(a.shape, b.shape), a.dtype | b.dtype
        self.chooses_a_device |= a.registered and a.device.is_gpu != b.device.is_gpu
        traits = Traits(
            self.left_behind(a, b) or _device(a.device, b.device),
            a.layout if a.layout == b.layout else None,
            a.grad if a.grad == b.grad else None,
            a.history.shared_with(b.history),
        )
        if (
            shape == a.shape
            and dtype == a.dtype
            and traits == a.traits
            and a.reach in (None, b.reach)
        ):
            return a.standing_for(a, b)
        return Tensor(shape, dtype, traits, a.registered or b.registered).standing_for(a, b)

    def _instance(self, a: Instance, b: Instance) -> Value:
        if self.has_other_names(a, a.attributes) or None in b.attributes:
            return _UNLIKE
        if (id(a), id(b)) not in self.objects:
            self.objects[id(a), id(b)] = a  # For an attribute that leads back here.
            left, right = self.left.view(a.attributes), self.right.view(b.attributes)
            joined = {
                name: self.values(_attribute(left, name), _attribute(right, name))
                for name in {**left, **right}
            }
            if any(value is not left.get(name, MISSING) for name, value in joined.items()):
                merged = self.objects[id(a), id(b)] = a.blank_copy()
                self.result[id(merged.attributes)] = merged.attributes, joined
        return self.objects[id(a), id(b)]

    def _container(self, a: List | Dict, b: List | Dict) -> Value:
        if self.has_other_names(a, a.store) or None in b.store:
            return _UNLIKE
        if (id(a), id(b)) not in self.objects:
            self.objects[id(a), id(b)] = a
            left = self.left.get(a.store, None)
            joined = self.contents(left, self.right.get(b.store, None))
            if joined is not left:
                merged = self.objects[id(a), id(b)] = a.blank_copy()
                self.result[id(merged.store)] = merged.store, {None: joined}
        return self.objects[id(a), id(b)]


_UNLIKE = object()


def _count(items: Items) -> int:
    """With those inside repeats, which each join of a list with its own copy would double."""
    return sum(_count(item.items) if isinstance(item, Repeat) else 1 for item in items)


def _attribute(table: Store, name: object) -> Value:
    """An object that unknown code has built or changed may have attributes that were not seen."""
    return table.get(name, Unknown() if isinstance(table.get(None), Unknown) else MISSING)


def _picked(a: Device, b: Device) -> Device:
    """A program that may choose a GPU is checked as running on one."""
    is_choice = a.placement is b.placement is Placement.MOVABLE and a.type != b.type
    return GPU if is_choice and (a.is_gpu or b.is_gpu) else _device(a, b)


def _device(a: Device, b: Device) -> Device:
    if a == b:
        return a
    if {a.placement, b.placement} == {Placement.MOVABLE, Placement.ARGUMENT}:
        return ARGUMENT_DEVICE if a.type == b.type else UNKNOWN_DEVICE
    if UNKNOWN_DEVICE in (a, b) and (other := a if b == UNKNOWN_DEVICE else b).type is None:
        return other  # What is meant to move on one path is not meant for the CPU.
    if Placement.DEFAULT in (a.placement, b.placement) and (a.is_gpu or b.is_gpu):
        return INPUT_DEVICE  # The program chooses.
    same_type = a.type if a.type == b.type else None
    return Device(same_type, None, a.placement) if a.placement is b.placement else UNKNOWN_DEVICE


def _python_type(value: Value) -> type | None:
    if isinstance(value, Unknown):
        return value.type
    if isinstance(value, Choice):
        return str if all(isinstance(option, str) for option in value.options) else None
    return type(value) if isinstance(value, bool | float | str) else None
