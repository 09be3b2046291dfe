"""Describing a value, without keeping it and without running any of the program's code."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterator
from typing import Any

MAX_DEPTH = 3
MAX_ITEMS = 12
MAX_SIZES = 200
_PLAIN = {bool: "bool", float: "float", str: "str"}


class Traced(Exception):
    """The value stands in for a tensor, as under `torch.fx`, so this call says nothing."""


def is_a(kind: type, module: str, name: str) -> bool:
    """A library that the program has not imported has made none of its values."""
    return issubclass(kind, getattr(sys.modules.get(module), name, ()))


def is_array(kind: type) -> bool:
    return is_a(kind, "torch", "Tensor") or is_a(kind, "numpy", "ndarray")


def described(value: Any, depth: int = 0) -> Any:
    """As JSON: None, an int, a type's name, or a list whose first item is the kind of value.

    A container's is followed by some of its items, and then by its keys or its length.
    """
    kind = type(value)
    if value is None or kind is int:
        return value
    if is_array(kind):
        return _array(value)
    if is_a(kind, "torch.fx", "Proxy"):
        raise Traced
    if kind in (tuple, list, dict) and depth < MAX_DEPTH:
        is_table = kind is dict and len(value) <= MAX_ITEMS and all(type(k) is str for k in value)
        if is_table or kind is list or (kind is tuple and len(value) <= MAX_ITEMS):
            items = (
                [*value.values()] if is_table else value[:: (len(value) - 1) // MAX_ITEMS + 1 or 1]
            )
            parts = [described(item, depth + 1) for item in items]
            return [kind.__name__, parts, [*value] if is_table else len(value)]
    return _PLAIN.get(kind, "Any")


def _array(value: Any) -> Any:
    is_torch = is_a(type(value), "torch", "Tensor")
    if is_torch and sys.modules["torch"].jit.is_tracing():
        raise Traced
    if is_torch and (value.is_nested or type(value).__name__.startswith("Uninitialized")):
        return "Any"
    shape = list(value.shape)
    if any(type(size) is not int for size in shape):
        raise Traced
    return ["torch" if is_torch else "numpy", str(value.dtype).removeprefix("torch."), shape]


def common(one: Any, other: Any) -> Any:
    """What two descriptions agree on. Of sizes that differ, `~n` keeps the largest."""
    if one == other or not (isinstance(one, list) and isinstance(other, list)):
        return one if one == other else "Any"
    if one[0] in ("torch", "numpy"):
        if one[:2] != other[:2] or len(one[2]) != len(other[2]):
            return "Any"
        pairs = zip(one[2], other[2], strict=True)
        return [*one[:2], [a if a == b else ~max(a, ~a, b, ~b) for a, b in pairs]]
    if (one[0], one[2]) != (other[0], other[2]):
        return "Any"
    return [one[0], [*map(common, one[1], other[1])], one[2]]


def shapes_in(description: Any) -> Iterator[list[int]]:
    if isinstance(description, list):
        if description[0] in ("torch", "numpy"):
            yield description[2]
        else:
            for part in description[1]:
                yield from shapes_in(part)


def without_sizes(description: Any) -> Any:
    if not isinstance(description, list):
        return "int" if type(description) is int else description
    if description[0] in ("torch", "numpy"):
        return *description[:2], len(description[2])
    return description[0], *map(without_sizes, description[1])


def sizes_of(name: str, owner: object) -> dict[str, int]:
    """The ints that an object and its settings hold, by paths such as "self.config.width"."""
    own = _attributes(owner)
    tables = [(name, own), *((f"{name}.{key}", _attributes(part)) for key, part in own.items())]
    pairs = ((f"{path}.{k}", v) for path, table in tables for k, v in table.items())
    return dict(itertools.islice(((path, v) for path, v in pairs if type(v) is int), MAX_SIZES))


def _attributes(owner: object) -> dict[str, Any]:
    """A dict whose keys are read as attributes counts too."""
    if issubclass(type(owner), dict):
        return dict(itertools.islice(dict.items(owner), MAX_SIZES))  # type: ignore[arg-type]
    if issubclass(type(owner), type):
        return {}
    try:
        return dict(object.__getattribute__(owner, "__dict__"))
    except AttributeError:
        return {}
