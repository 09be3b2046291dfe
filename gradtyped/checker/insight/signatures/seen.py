"""What a recorded run has seen of a function's calls."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias


@dataclass(frozen=True)
class SeenArray:
    is_numpy: bool
    dtype: str
    shape: tuple[int, ...]


@dataclass(frozen=True)
class SeenGroup:
    """A "tuple" with its items, or a "list" or "dict" with some of its values."""

    kind: str
    parts: tuple["Seen", ...]


# A string names the type of any other value: "bool", "float", "str" or "Any".
Seen: TypeAlias = SeenArray | SeenGroup | int | str | None


class SeenCall(NamedTuple):
    """`values` are by parameter, and under "return". `sizes` are by path, as in "self.width"."""

    values: Mapping[str, Seen]
    sizes: Mapping[str, int]


@dataclass
class SeenFile:
    """A function is known by its position among the file's others, in source order."""

    calls: dict[int, list[SeenCall]] = field(default_factory=dict)
    # The functions that TorchScript has compiled.
    scripted: set[int] = field(default_factory=set)
