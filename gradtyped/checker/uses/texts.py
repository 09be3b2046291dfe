"""Python source with gaps: sizes without a number, tensors, and forks between several texts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.shapes import Dims
from gradtyped.checker.values.tensors import Device

# A tuple's texts are joined by commas. The class `Device` stands for the use's device.
Text: TypeAlias = "list[str | Dim | Slot | Fork | Keyword | tuple[Text, ...] | type[Device]]"
Changes: TypeAlias = "Mapping[object, Text]"
UNCHANGED: Changes = {}


@dataclass(eq=False)
class Slot:
    """A tensor, of the first of `dtypes`."""

    shape: Dims
    dtypes: list[str]
    requires_grad: bool = False


class Fork:
    """The first of these texts, unless a change takes another."""

    def __init__(self, *options: Text) -> None:
        self.options = options


@dataclass(eq=False)
class Keyword:
    """An argument, which is left out while its size is the default."""

    name: str
    size: Dim
    default: int


def written(text: Text, changes: Changes = UNCHANGED, spell: Callable[[Any], str] = str) -> str:
    """`spell` is told of each fork too, and writes the other gaps."""

    def of(piece: object) -> str:
        if isinstance(piece, Fork):
            spell(piece)
            return written(changes.get(piece, piece.options[0]), changes, spell)
        if isinstance(piece, Keyword):
            number = spell(piece.size)
            return "" if number == str(piece.default) else f"{piece.name}={number}"
        if isinstance(piece, tuple):
            return ", ".join(filter(None, (written(item, changes, spell) for item in piece)))
        if piece in changes:
            return written(changes[piece], changes, spell)
        return piece if isinstance(piece, str) else spell(piece)

    return "".join(map(of, text))


def gaps(text: Text, changes: Changes = UNCHANGED) -> list[object]:
    found: dict[object, str] = {}
    written(text, changes, lambda gap: found.setdefault(gap, ""))
    return [*found]
