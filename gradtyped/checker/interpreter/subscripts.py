"""`owner[index]`, read and written."""

from collections.abc import Collection
from typing import cast

from gradtyped.checker.interpreter import branches, calls, hint_reader, iteration, names, operations
from gradtyped.checker.judging import paths
from gradtyped.checker.operators import misuse
from gradtyped.checker.operators.literals import element_type
from gradtyped.checker.operators.registry import proven_tensor
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.shapes import Variadic
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.forgetting import forget
from gradtyped.checker.state.joins import either
from gradtyped.checker.state.run import Run
from gradtyped.checker.state.widening import Summary
from gradtyped.checker.values.arrays import Array
from gradtyped.checker.values.core import (
    OTHER_KEYWORDS,
    Choice,
    Dict,
    External,
    Instance,
    Items,
    Key,
    List,
    Range,
    Repeat,
    Unknown,
    Value,
    as_int,
    count_of,
    is_constant,
    is_exact,
    place_of,
    unknown_items,
)
from gradtyped.checker.values.definitions import Class
from gradtyped.checker.values.hints import Hint
from gradtyped.checker.values.outside import origin_of, piece_of, was_moved
from gradtyped.checker.values.reach import Reach, int_reaching, is_any_position
from gradtyped.checker.values.tensors import Tensor

MAX_NAMES = 4


def get(run: Run, owner: Value, index: Value) -> Value:
    if isinstance(owner, Tensor):
        return operations.apply(run, "Tensor.__getitem__", (owner, index))
    if isinstance(owner, tuple | List | Range):
        if type(index) is tuple:
            misuse.check_not_several(run, (owner,))
        items = iteration.items_of(run, owner)
        if is_any_position(index) and items and all(type(item) is int for item in items):
            return (
                items[0]
                if len({*items}) == 1
                else int_reaching(Reach(Dim.of(max(cast(tuple[int], items)))))
            )
        if not isinstance(index, slice):
            return _element(run, items, _known(run, index))
        items = _slice(run, items, index)
        return List(run.heap, items) if isinstance(owner, List) else items
    if isinstance(owner, str):
        letters = get(run, tuple(owner), index)
        items = letters if isinstance(letters, tuple) else (letters,)
        return "".join(map(str, items)) if all(type(i) is str for i in items) else Unknown(type=str)
    if isinstance(owner, Dict):
        return entry(run, owner, index)
    if isinstance(owner, Instance):
        return calls.call_method(run, owner, "__getitem__", (index,), {})
    if isinstance(owner, Choice):
        return branches.for_each_option(run, owner, lambda option: get(run, option, index))
    if isinstance(owner, External) and owner.path.endswith(".__dict__") and type(index) is str:
        return names.member_of(run, owner.path.removesuffix(".__dict__"), index)
    if isinstance(owner, External) and owner.path == "sys.argv" and isinstance(index, slice):
        return owner
    if isinstance(owner, Class) and type(index) is str and owner.defines("__class_getitem__"):
        return calls.call_method(run, owner, "__class_getitem__", (index,), {})
    if isinstance(owner, External | Hint | Class):
        return hint_reader.subscript(run, owner, index)
    if isinstance(owner, Array):
        return operations.call_rule(run, "ndarray.__getitem__", (owner, index), {})
    if isinstance(owner, Unknown):
        is_of_one_type = "__class__" not in owner.attributes  # Or else the code asks which.
        if type(index) is tuple and is_of_one_type and (owner.is_input or was_moved(owner)):
            return get(run, proven_tensor(run, owner), index)
        position = _known(run, index)
        if origin_of(owner) and (item := index if type(index) is str else position) is not None:
            return piece_of(owner, item, may_be_a_row=position is not None)
        key = Key(index) if isinstance(index, str) else position
        if owner.is_setting and isinstance(index, slice | Dim):
            owner.part("__iter__")
        if key is None:
            return Unknown(source=owner.source, place=place_of(owner))
        return owner.part(key)
    run.seen.trusted += 1
    return Unknown()


def entry(run: Run, owner: Dict, key: Value) -> Value:
    entries = owner.entries
    key = iteration.plain_int(run.facts.size(key)) if isinstance(key, Dim) else key
    if type(key) is str and key not in entries and origin_of(other := entries.get(OTHER_KEYWORDS)):
        return piece_of(cast(Unknown, other), key)
    if len(entries) == 1 and element_type(entries.get(OTHER_KEYWORDS)) is int:
        return Dim.unknown(minimum=None)
    if type(key) is Unknown:
        offer_names(run, key, entries)
    if is_constant(key) and key in entries and key != OTHER_KEYWORDS:
        return entries[key]
    if is_constant(key) or OTHER_KEYWORDS in entries:
        return Unknown(source=owner, place=place_of(entries.get(OTHER_KEYWORDS)))
    return either(run, [*entries.values()])


def offer_names(run: Run, setting: Unknown, names: Collection[Value]) -> None:
    """A few names that an option is looked up in are its values. Many are a shared table."""
    if setting.is_setting and len(names) <= MAX_NAMES and all(type(n) is str for n in names):
        run.tells_apart(setting, *(name for name in names if name != OTHER_KEYWORDS))


def put(run: Run, owner: Value, index: Value, value: Value) -> None:
    if isinstance(owner, Tensor):
        operations.set_item(run, owner, index, value)
    elif isinstance(owner, List):
        items, position = list(iteration.items_of(run, owner)), _known(run, index)
        if is_exact(items) and position is not None and -len(items) <= position < len(items):
            items[position] = value
        elif is_exact(items) and not isinstance(index, slice):
            items = [either(run, [item, value]) for item in items]
        else:
            items = list(_overwritten(run, tuple(items), index, value))
        owner.set(run.heap, tuple(items))
    elif isinstance(owner, Dict):
        added = {index: value} if is_constant(index) else {OTHER_KEYWORDS: Unknown()}
        owner.set(run.heap, iteration.updated(owner.entries, added))
    elif isinstance(owner, Instance):
        calls.call_method(run, owner, "__setitem__", (index, value), {})
    elif isinstance(owner, Choice):
        branches.for_each_option(run, owner, lambda option: put(run, option, index, value))
    elif isinstance(owner, Unknown):
        # Storing numbers in a weight changes no shape.
        is_in_tensor = isinstance(value, int | float | Tensor) and not isinstance(index, str)
        forget(run, owner if is_in_tensor else (owner, owner.source))


def _overwritten(run: Run, items: Items, index: Value, value: Value) -> Items:
    """As in a ring buffer, which keeps its length."""
    if not isinstance(index, int | Dim):
        return unknown_items()
    summary = Summary()
    element = either(run, [iteration.any_element(run, items), value])
    summary.mark_varying((element,))
    return (Repeat((element,), optional=True),)


def _known(run: Run, index: Value) -> int | None:
    return as_int(run.facts.size(index) if isinstance(index, Dim) else index)


def _element(run: Run, items: Items, position: int | None) -> Value:
    if position is None or abs(position) > len(items) + iteration.MAX_ITEMS:
        return iteration.any_element(run, items)
    taken = iteration.take(run, items, max(position + 1, 0), max(-position, 0))
    if taken is None:
        if iteration.is_shape(items):
            paths.fail(run, Code.SHAPE, "reads past the end of {}", items)
        run.seen.trusted += 1
        return Unknown()
    return taken[0][-1] if position >= 0 else taken[2][0]


def _slice(run: Run, items: Items, index: slice) -> Items:
    parts = [run.resolve(part) for part in (index.start, index.stop, index.step)]
    start, stop, step = known = [_known(run, part) for part in parts]
    if parts[0] is None and parts[2] is None and isinstance(parts[1], int | Dim):
        spare = run.facts.size(Dim.of(parts[1]) - count_of(items)).constant
        if spare is not None and spare >= 0:
            return items
    decided = all(
        part is None or value is not None for part, value in zip(parts, known, strict=True)
    )
    if decided and step != 0 and is_exact(items):
        return items[start:stop:step]
    if decided and (start, stop, step) == (None, None, -1):
        return reverse(items)
    # A shape is taken to be long enough for a slice, but a list is not.
    ends = (
        items[: max(start or 0, stop or 0, 0)] + items[len(items) + min(start or 0, stop or 0, 0) :]
    )
    is_safe = Repeat not in map(type, ends if abs(start or 0) <= len(items) else items)
    if (
        decided
        and is_safe
        and step is None
        and max(abs(start or 0), abs(stop or 0)) <= iteration.MAX_ITEMS
    ):
        found = _slice_around_a_run(run, items, start or 0, stop)
        if found is not None:
            return found
    if items and all(isinstance(item, Dim | Variadic) for item in items):
        return (Variadic(),)
    return (Repeat((iteration.any_element(run, items),), optional=True),)


def _slice_around_a_run(run: Run, items: Items, start: int, stop: int | None) -> Items | None:
    """A slice of a sequence of unknown length, which is taken to be long enough."""
    first = max(start, stop or 0, 0)
    last = max(-start, -(stop or 0), 0)
    taken = iteration.take(run, items, first, last)
    if taken is None or (start < 0 and (stop or 0) > 0):
        return None
    head, rest, tail = taken
    if start < 0:
        return tail[start:stop]
    return head[start:stop] if stop is not None and stop >= 0 else rest


def reverse(items: Items) -> Items:
    def flipped(item: Value) -> Value:
        if isinstance(item, Repeat):
            return item.of(reverse(item.items), item.count)
        return Variadic() if isinstance(item, Variadic) else item

    return tuple(map(flipped, reversed(items)))
