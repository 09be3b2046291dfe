"""The values that the interpreter computes with, apart from tensors and definitions.

Constants, tuples and slices are Python's own. An int is an `int` or a `Dim`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias

from gradtyped.checker.sizes.dims import Dim, Kind, next_serial
from gradtyped.checker.sizes.shapes import Variadic
from gradtyped.checker.values.tensors import ARGUMENT_DEVICE, Device, Tensor

if TYPE_CHECKING:
    from gradtyped.checker.state.findings import Site
    from gradtyped.checker.state.heap import Heap
    from gradtyped.checker.values.definitions import Class

Value: TypeAlias = object
Items: TypeAlias = tuple[Value, ...]
Keywords: TypeAlias = dict[str, Value]

# The key under which keywords hold a `**mapping` whose keys are unknown.
OTHER_KEYWORDS = "**"
# The attribute in which a stub's array class keeps the tensor that it is annotated like.
DENSE = "__dense__"
# The part of an unknown sequence that has the type of its elements, as `list[int]` declares it.
ELEMENT = "[]"
# The owner of the first argument of a `forward`.
MAIN_INPUT = object()
# The owner of an option that has no default, in a run where the others have theirs.
REQUIRED_OPTION = object()


class Key(NamedTuple):
    """Names the part `value[text]` of an unknown value, as a string names an attribute."""

    text: str


class Unknown:
    """Any value. Its identity lets two uses of the same unknown agree with each other.

    `type` is its Python type where that is known. `source` is an object that it may be a part
    of. A `free` value takes each of its outcomes in real runs, as `self.training` does. A
    setting is a constructor's unannotated argument, or is computed from such; `owner` is that
    constructor. An input is a tensor if it is used like an array. `place` is the device of what
    it has been computed from. A `lasting` value belongs to a module, so each check works on a
    twin of it.
    """

    __slots__ = (
        "_size",
        "_tensor",
        "attributes",
        "free",
        "is_a_layer",
        "is_a_quotient",
        "is_input",
        "is_mask",
        "is_proven",
        "is_setting",
        "lasting",
        "lost_at",
        "name",
        "owner",
        "place",
        "serial",
        "source",
        "type",
        "usual",
    )

    def __init__(
        self,
        name: str | None = None,
        *,
        type: type | None = None,
        source: Value = None,
        size: Dim | None = None,
        free: bool = False,
        place: Device | None = None,
    ) -> None:
        self.name = name
        self.type = type
        self.place = place
        self.source = source
        self.free = free
        self.is_setting = self.is_input = self.is_mask = self.lasting = self.is_a_quotient = False
        # Whether some path has treated it as only a tensor can be.
        self.is_proven = False
        # Once it has been called: whether on a tensor, rather than to make a layer.
        self.is_a_layer: bool | None = None
        self.owner: object = None
        self.usual: bool | None = None
        # The code that was handed the object which held a known value here.
        self.lost_at: Site | None = None
        self.serial = next_serial()
        self.attributes: dict[object, Unknown] = {}
        self._size = size
        self._tensor: Tensor | None = None

    @property
    def has_size(self) -> bool:
        return self._size is not None

    @property
    def was_used_as_tensor(self) -> bool:
        return self._tensor is not None

    @property
    def is_untouched(self) -> bool:
        """Whether nothing has been derived from it, so that any other unknown would do."""
        return self._size is None and self._tensor is None and not self.attributes

    def like(self, derived: Callable[[Any], Any] | None = None) -> Unknown:
        """Another value of which as much is known. `derived` copies what it refers to."""
        other = Unknown(self.name, type=self.type, source=self.source, free=self.free)
        other.is_setting, other.is_input, other.owner = self.is_setting, self.is_input, self.owner
        other.lost_at, other.place = self.lost_at, self.place
        if derived is not None:
            other.source, other._size, other._tensor = map(
                derived, (self.source, self._size, self._tensor)
            )
        return other

    @property
    def tensor_so_far(self) -> Tensor | None:
        return self._tensor

    def is_called(self, word: str) -> bool:
        return self.name is not None and self.name.endswith(word)

    def as_size(self) -> Dim:
        """Its value, should it be an int."""
        if self._size is None:
            self._size = (
                Dim.named(self.name, Kind.CONSTRUCTOR, self.owner or object(), minimum=0)
                if self.is_setting and self.name
                else Dim.unknown(self.name, minimum=None)
            )
            # The size is as old as the value, which matters to a loop that uses it first.
            self._size.atoms[0].serial = self.serial
        return self._size

    def as_tensor(self) -> Tensor:
        """Its value, should it be a tensor."""
        if self._tensor is None:
            run = Variadic()
            run.is_mask = self.is_mask or self.is_setting
            self._tensor = Tensor((run,))
        return self._tensor

    def if_a_tensor(self, tensor: Tensor) -> Self:
        """Say what it is, should it be a tensor."""
        self._tensor = tensor
        return self

    def part(self, key: str | int | Key) -> Unknown:
        """The value of an attribute or an item."""
        if key not in self.attributes:
            index = repr(key.text) if isinstance(key, Key) else key
            step = f".{key}" if isinstance(key, str) else f"[{index}]"
            name = self.name and self.name + step
            part = self.attributes[key] = Unknown(name, source=self.source, place=self.place)
            part.is_setting, part.is_input = self.is_setting, self.is_input
        return self.attributes[key]

    def __repr__(self) -> str:
        return self.name or "_"


class External(Unknown):
    """A module, or something in a module whose source is not read, by its dotted path."""

    __slots__ = ("path",)

    def __init__(self, path: str) -> None:
        super().__init__()
        self.path = path


class Fraction(Unknown):
    """A float that is the quotient of two sizes."""

    __slots__ = ("bottom", "top")

    def __init__(self, top: Dim, bottom: Dim) -> None:
        super().__init__(type=float)
        self.top = top
        self.bottom = bottom


class Choice:
    """One of several values. It is `free` if an annotation offers every one of them."""

    __slots__ = ("free", "name", "options")

    def __init__(self, options: Items, free: bool = False, name: str | None = None) -> None:
        self.name = name
        self.options = options
        self.free = free


# What a condition can narrow.
NARROWABLE = (Unknown, Choice)


class Repeat:
    """In a sequence, `items` repeated `count` times.

    If `optional`, it is in doubt whether they are there at all. If `once`, a branch put them there.
    """

    __slots__ = ("count", "items", "once", "optional")

    def __init__(
        self, items: Items, count: Dim | None = None, optional: bool = False, once: bool = False
    ) -> None:
        self.items = items
        self.count = Dim.unknown() if count is None else count
        self.optional = optional or once
        self.once = once
        for item in items:
            for part in item if type(item) is tuple else (item,):
                if type(part) is Tensor:
                    part.storage.is_one_of_many = True

    def of(self, items: Items, count: Dim) -> Repeat:
        return Repeat(items, count, self.optional, self.once)


class Record(tuple[Value, ...]):
    """A named tuple."""

    fields: tuple[str, ...]
    cls: Class | None

    def __new__(cls, entries: Mapping[str, Value], of: Class | None = None) -> Self:
        record = super().__new__(cls, entries.values())
        record.fields = tuple(entries)
        record.cls = of
        return record


class Range:
    __slots__ = ("length", "start", "step")

    def __init__(self, start: Dim, step: Dim, length: Dim) -> None:
        self.start = start
        self.step = step
        self.length = length


class Contents(dict[Any, Any]):
    """The store of a list or a dict. Its one key, None, holds the contents."""

    born = 0
    last_read = 0
    is_shared = False
    # Whether a loader has made it, and makes another like it for each pass.
    is_batch = False
    # Whether it only behaves like a list or a dict, as `isinstance` can tell.
    is_imitation = False


class Container:
    __slots__ = ("serial", "store")

    def __init__(self) -> None:
        self.serial = next_serial()
        self.store = Contents()
        self.store.born = self.serial

    def blank_copy(self) -> Self:
        copy = object.__new__(type(self))
        Container.__init__(copy)
        return copy


class List(Container):
    __slots__ = ()

    def __init__(self, heap: Heap, items: Items) -> None:
        super().__init__()
        self.set(heap, items)

    @property
    def items(self) -> Items:
        self.store.last_read = next_serial()
        return self.unread_items

    @property
    def unread_items(self) -> Items:
        """The items, for appending to them, which does not depend on what they are."""
        found = self.store.get(None)
        return found if isinstance(found, tuple) else unknown_items()

    def set(self, heap: Heap, items: Items) -> None:
        heap.write(self.store, None, unknown_items() if self.store.is_shared else items)


class Dict(Container):
    """A dict with constant keys. The key `OTHER_KEYWORDS` stands for all the unknown ones."""

    __slots__ = ()

    def __init__(self, heap: Heap, entries: Mapping[Any, Value]) -> None:
        super().__init__()
        self.set(heap, entries)

    @property
    def entries(self) -> Mapping[Any, Value]:
        self.store.last_read = next_serial()
        found = self.store.get(None)
        return found if isinstance(found, dict) else {OTHER_KEYWORDS: Unknown()}

    def set(self, heap: Heap, entries: Mapping[Any, Value]) -> None:
        heap.write(self.store, None, Unknown() if self.store.is_shared else dict(entries))


class Made(NamedTuple):
    """The call that built an object. `alias` is a shorter way to the same, such as a preset."""

    callee: Value
    arguments: Items
    keywords: Keywords
    alias: Made | None = None


class Attributes(dict[Any, Any]):
    """The store of an instance. The key None holds False, or an Unknown for unseen attributes."""

    # Whether it stands for many objects, so that a write to one says nothing of the rest.
    is_shared = False
    born = 0
    # What a callback can change at any time.
    unsteady: frozenset[str] = frozenset()


class Instance:
    """An object of `cls`, or of any subclass unless it is `exact`."""

    __slots__ = ("attributes", "cls", "exact", "made", "serial", "site")

    def __init__(
        self, heap: Heap, cls: Class, site: Site | None = None, exact: bool = True
    ) -> None:
        self.cls = cls
        self.site = site
        self.exact = exact
        self.made: Made | None = None
        self.serial = next_serial()
        self.attributes = Attributes()
        self.attributes.born = self.serial
        heap.write(self.attributes, None, False if exact else Unknown(source=self))

    def blank_copy(self) -> Instance:
        copy = object.__new__(Instance)
        copy.cls, copy.site, copy.exact, copy.made = self.cls, self.site, self.exact, None
        copy.attributes, copy.serial = Attributes(), next_serial()
        copy.attributes.born = copy.serial
        return copy

    @property
    def is_open(self) -> bool:
        return self.attributes.get(None) is not False

    @property
    def named(self) -> list[tuple[str, Value]]:
        return [(name, value) for name, value in self.attributes.items() if name is not None]


# The kinds of item that stand for any number of elements.
LOOSE = frozenset({Repeat, Variadic})
CONSTANT_TYPES = frozenset({type(None), type(...), bool, int, float, complex, str, bytes})


def unknown_items(source: Value = None) -> Items:
    return (Repeat((Unknown(source=source),), optional=True),)


def is_exact(items: Items | list[Value]) -> bool:
    """Whether each item is one element, so that the length and the positions are known."""
    return LOOSE.isdisjoint(map(type, items))


def count_of(items: Items) -> Dim:
    total = Dim.of(0)
    for item in items:
        if isinstance(item, Repeat):
            inner = count_of(item.items)
            total += item.count * inner if inner.constant is not None else Dim.unknown()
        else:
            total += item.length if isinstance(item, Variadic) else 1
    return total


def place_of(*values: Value) -> Device | None:
    """The device that need not be the CPU, on which one of these is if it is a tensor."""
    for value in values:
        tensor = value.tensor_so_far if isinstance(value, Unknown) else value
        if isinstance(tensor, Tensor) and (tensor.device.type or tensor.device.may_move):
            if tensor.device.may_move:
                return tensor.device
        elif isinstance(value, Unknown) and value.type is None and (value.place or value.is_input):
            return value.place or ARGUMENT_DEVICE
    return None


def is_on_the_cpu(value: Value) -> bool:
    tensor = value.tensor_so_far if isinstance(value, Unknown) else value
    return isinstance(tensor, Tensor) and tensor.device.type == "cpu"


def is_constant(value: Value) -> bool:
    return type(value) in CONSTANT_TYPES


def as_size(value: Value) -> Dim | None:
    """The value as an int, in a place where only an int can work."""
    if isinstance(value, int | Dim):
        return Dim.of(value)
    if isinstance(value, Unknown):
        return value.as_size()
    return Dim.unknown(minimum=None) if isinstance(value, Tensor | Choice) else None


def is_no_int(value: Value) -> bool:
    """What is only declared to be a float may be an int. What `/` gives never is."""
    return isinstance(value, float) or (isinstance(value, Unknown) and value.is_a_quotient)


def as_int(value: Value) -> int | None:
    """The value of an int that is known."""
    if isinstance(value, Dim):
        return value.constant
    return int(value) if isinstance(value, int) else None


def as_items(value: Value) -> Items | None:
    """The items of a tuple or a list."""
    if isinstance(value, List):
        return value.items
    return value if isinstance(value, tuple) else None
