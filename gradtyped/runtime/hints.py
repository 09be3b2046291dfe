"""Annotations in the form that the checks work on. `text` is how a message shows one."""

from collections import deque
from collections.abc import Callable, Iterator, ValuesView
from dataclasses import dataclass
from re import Pattern
from typing import TypeAlias

import torch

from gradtyped.types.expressions import Argument, Name, leaves
from gradtyped.types.tensor_type import TensorType

# Looking inside any other iterable could use it up, or load a data set.
STORED = (list, tuple, set, frozenset, deque, ValuesView)


@dataclass(frozen=True)
class Array:
    """A tensor type, on `Tensor` or on any other class with a shape and a dtype."""

    text: str
    cls: type
    stated: TensorType
    # None for any dtype. The names serve arrays whose dtypes are not torch's.
    dtypes: frozenset[torch.dtype] | None
    dtype_names: tuple[str | Pattern[str], ...]

    @property
    def states_a_shape(self) -> bool:
        axes = self.stated.axes
        return not (len(axes) == 1 and axes[0].variadic and axes[0].size is None)


@dataclass(frozen=True)
class Instance:
    text: str
    classes: tuple[type, ...]


@dataclass(frozen=True)
class Foreign:
    """A hint without tensors, which a function decides."""

    text: str
    accepts: Callable[[object], bool]


@dataclass(frozen=True)
class Either:
    text: str
    arms: tuple["Hint", ...]


@dataclass(frozen=True)
class Defaulted:
    """A parameter whose default is exempt, as in `mask: Tensor = None`."""

    text: str
    item: "Hint"
    default: object


@dataclass(frozen=True)
class Items:
    """A collection whose elements are alike, or with `key` a mapping whose values are."""

    text: str
    cls: type | tuple[type, ...]
    item: "Hint"
    key: "Hint | None" = None


@dataclass(frozen=True)
class Tuple:
    text: str
    items: tuple["Hint", ...]
    cls: type | tuple[type, ...] = tuple


@dataclass(frozen=True)
class Record:
    """A dataclass or a NamedTuple, or with `cls` as `dict` a TypedDict."""

    text: str
    cls: type
    names: tuple[str, ...]
    items: tuple["Hint", ...]
    # The names that the fields' annotations put in braces.
    braced: tuple[str, ...]
    # The names, as `s` or `*batch`, that bind within one instance alone.
    own: tuple[str, ...] = ()


Hint: TypeAlias = Array | Instance | Foreign | Either | Defaulted | Items | Tuple | Record

ANYTHING = Instance("Any", (object,))


def parts(hint: Hint, *, into_records: bool = True) -> Iterator[Hint]:
    """The hint and every hint inside it."""
    yield hint
    inner: tuple[Hint, ...] = ()
    if isinstance(hint, Either):
        inner = hint.arms
    elif isinstance(hint, Defaulted | Items):
        inner = (hint.item,)
    elif isinstance(hint, Tuple) or (isinstance(hint, Record) and into_records):
        inner = hint.items
    for item in inner:
        yield from parts(item, into_records=into_records)


def has_arrays(hint: Hint) -> bool:
    return any(isinstance(part, Array) for part in parts(hint))


def states_a_tensor_type(hint: Hint) -> bool:
    """Whether any part says more of an array than its class, as a bare `Tensor` does not."""
    arrays = (part for part in parts(hint) if isinstance(part, Array))
    return any((array.dtypes, array.stated) != (None, TensorType()) for array in arrays)


def leaves_of(hint: Hint) -> Iterator[Name | Argument]:
    return _leaves(parts(hint))


def dims_read(hint: Hint) -> set[str]:
    return {leaf.name for leaf in leaves_of(hint) if isinstance(leaf, Name)}


def runs_read(hint: Hint) -> set[str]:
    """The names that stand after a `*`."""
    axes = (axis for part in parts(hint) if isinstance(part, Array) for axis in part.stated.axes)
    return {axis.size.name for axis in axes if axis.variadic and isinstance(axis.size, Name)}


def arguments_read(hint: Hint) -> set[str]:
    """The names in braces. Those in a record's fields are the record's own, and do not count."""
    found = _leaves(parts(hint, into_records=False))
    return {leaf.name for leaf in found if isinstance(leaf, Argument)}


def _leaves(hints: Iterator[Hint]) -> Iterator[Name | Argument]:
    for hint in hints:
        if isinstance(hint, Array):
            for axis in hint.stated.axes:
                if axis.size is not None:
                    yield from leaves(axis.size)
