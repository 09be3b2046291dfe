"""Shapes: tuples of dims, in which one item may stand for a run of unknown length."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from gradtyped.checker.sizes.dims import RUN_COUNT, Dim, next_serial, product

MAX_RANK = 64

START_OF_A_MASK = object()


class Variadic:
    """A run of axes of unknown length: `*batch`, or `...` when it has no name."""

    __slots__ = (
        "_axes",
        "count_of_elements",
        "has_an_axis",
        "is_mask",
        "length",
        "name",
        "serial",
        "varying",
    )

    def __init__(self, name: str | None = None, *, has_an_axis: bool = False) -> None:
        self.name = name
        self.serial = next_serial()
        self.length = Dim.unknown()
        self.count_of_elements = Dim.unknown(name and f"prod({name})")
        self.count_of_elements.atoms[0].owner = RUN_COUNT  # type: ignore[attr-defined]
        self.varying = False
        # The shape of a mask, which stretches to what it meets and adds no axis to that.
        self.is_mask = False
        # It may be empty, but hardly is: the code has read it, or has given it as sizes.
        self.has_an_axis = has_an_axis
        self._axes: list[Dim] = []

    def axes(self, count: int) -> Dims:
        """Its axes, once the length turns out to be `count`."""
        self._axes += self.leading(count - len(self._axes)) if not self._axes else []
        self._axes += unknown_dims(count - len(self._axes))
        return tuple(self._axes[:count])

    def leading(self, count: int) -> Dims:
        """New sizes for its first axes."""
        sizes = unknown_dims(count)
        for symbol in sizes[0].symbols if sizes and self.is_mask else ():
            symbol.owner = START_OF_A_MASK
        return sizes

    @property
    def known_axes(self) -> Dims:
        return tuple(self._axes)

    def like(self, renamed: Callable[[Dim], Dim]) -> Variadic:
        other = Variadic(self.name)
        other.length, other.count_of_elements = map(renamed, (self.length, self.count_of_elements))
        other.varying, other._axes = self.varying, [*map(renamed, self._axes)]
        return other

    def __repr__(self) -> str:
        return f"*{self.name}" if self.name else "..."


Dims: TypeAlias = tuple[Dim, ...]
Shape: TypeAlias = tuple[Dim | Variadic, ...]


def unknown_shape() -> Shape:
    return (Variadic(),)


def unknown_dims(rank: int) -> Dims:
    return tuple(Dim.unknown() for _ in range(rank))


def split(shape: Shape) -> tuple[Dims, Variadic | None, Dims]:
    """The dims before the run, the run, and the dims after it. With no run, all come first."""
    for position, item in enumerate(shape):
        if type(item) is Variadic:
            return shape[:position], item, plain(shape[position + 1 :])  # type: ignore[return-value]
    return shape, None, ()  # type: ignore[return-value]


def plain(shape: Shape) -> Dims:
    """The single dims of a shape, without its run."""
    if Variadic not in map(type, shape):
        return shape  # type: ignore[return-value]
    return tuple(item for item in shape if isinstance(item, Dim))


def may_be_a_scalar(shape: Shape) -> bool:
    return all(type(item) is Variadic and not item.has_an_axis for item in shape)


def rank_of(shape: Shape) -> int | None:
    return None if Variadic in map(type, shape) else len(shape)


def with_one_run(shape: Shape) -> Shape:
    """Forget what lies between two runs, since its position is unknown."""
    runs = [position for position, item in enumerate(shape) if isinstance(item, Variadic)]
    return shape if len(runs) < 2 else (*shape[: runs[0]], Variadic(), *shape[runs[-1] + 1 :])


def element_count(shape: Shape) -> Dim:
    return product(item if isinstance(item, Dim) else item.count_of_elements for item in shape)
