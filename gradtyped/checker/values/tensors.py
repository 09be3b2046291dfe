"""The checker's picture of a tensor, and of the values that describe one."""

from __future__ import annotations

import enum
from typing import NamedTuple

from gradtyped.checker.sizes.dims import Dim, next_serial
from gradtyped.checker.sizes.shapes import Shape, rank_of, unknown_shape
from gradtyped.checker.values.reach import Reach
from gradtyped.types import markers
from gradtyped.types.dtypes import ANY, BOOL, INTEGER, DTypes
from gradtyped.types.tensor_type import render


class Placement(enum.Enum):
    """How a tensor came to be on its device, which is what `tensor-portable` asks."""

    FIXED = enum.auto()  # The code names the device, or nothing is known.
    DEFAULT = enum.auto()  # Made without `device=`.
    MOVABLE = enum.auto()  # An input, a module's weight, or a `torch.device` setting.


class Device:
    """`cause` says what has kept a tensor on the CPU, where the code meant to move it."""

    __slots__ = ("cause", "index", "placement", "type")

    def __init__(
        self,
        type: str | None,
        index: int | None = None,
        placement: Placement = Placement.FIXED,
        cause: str | None = None,
    ) -> None:
        self.type = type
        self.index = index
        self.placement = placement
        self.cause = cause

    @property
    def is_gpu(self) -> bool:
        return self.type not in (None, "cpu", "meta")

    def because(self, cause: str) -> Device:
        return Device(self.type, self.index, self.placement, cause)

    def differs_from(self, other: Device | markers.Device) -> bool:
        if self.type is None or other.type is None:
            return False
        if GPU.type in (self.type, other.type):
            return "cpu" in (self.type, other.type)
        both_indexed = self.index is not None and other.index is not None
        return self.type != other.type or (both_indexed and self.index != other.index)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Device):
            return False
        return (self.type, self.index, self.placement) == (other.type, other.index, other.placement)

    def __hash__(self) -> int:
        return hash((self.type, self.index))

    def __repr__(self) -> str:
        return f"{self.type}" if self.index is None else f"{self.type}:{self.index}"


UNKNOWN_DEVICE = Device(None)
INPUT_DEVICE = Device(None, placement=Placement.MOVABLE)
DEFAULT_DEVICE = Device("cpu", placement=Placement.DEFAULT)
CPU = Device("cpu")
# Where a program that may choose a GPU is taken to run, if it does not say of which make.
GPU = Device("the GPU", placement=Placement.MOVABLE)


class DType:
    """A `torch.dtype` value: one of `names`."""

    __slots__ = ("names",)

    def __init__(self, names: DTypes) -> None:
        self.names = names


class Layout:
    """A `torch.layout` value."""

    __slots__ = ("name",)

    def __init__(self, name: str | None) -> None:
        self.name = name


class Saved:
    """What an operation keeps for the backward pass, which frees it."""

    __slots__ = ("serial",)

    def __init__(self) -> None:
        self.serial = next_serial()


class History(NamedTuple):
    """What is certain of where a tensor comes from.

    `saved` stands for the earliest operations behind it that save something. Two graphs that
    share any such operation share one of those.
    """

    is_leaf: bool = False  # Or a view of one.
    is_spec: bool = False
    saved: tuple[Saved, ...] = ()

    def shared_with(self, other: History) -> History:
        saved = tuple(one for one in self.saved if one in other.saved)
        return History(self.is_leaf and other.is_leaf, self.is_spec and other.is_spec, saved)


NO_HISTORY = History()


class Traits(NamedTuple):
    """What a result takes from its inputs unless a rule says otherwise. None is unknown."""

    device: Device = UNKNOWN_DEVICE
    layout: str | None = None
    grad: bool | None = None
    history: History = NO_HISTORY


class Tensor:
    """Five parameters, each possibly unknown. A `registered` tensor moves with its module."""

    __slots__ = (
        "device",
        "dtype",
        "grad",
        "history",
        "layout",
        "reach",
        "registered",
        "serial",
        "shape",
    )

    def __init__(
        self,
        shape: Shape | None = None,
        dtype: DTypes = ANY,
        traits: Traits = Traits(),  # noqa: B008
        registered: bool = False,
    ) -> None:
        self.shape = unknown_shape() if shape is None else shape
        self.dtype = dtype
        self.device, self.layout, self.grad, self.history = traits
        self.registered = registered
        self.reach: Reach | None = None
        self.serial = next_serial()

    @property
    def rank(self) -> int | None:
        return rank_of(self.shape)

    @property
    def is_placeholder(self) -> bool:
        """Like `torch.empty(0)`, which holds the place of a tensor that comes later."""
        return self.shape == (Dim.of(0),)

    @property
    def traits(self) -> Traits:
        return Traits(self.device, self.layout, self.grad, self.history)

    def reaching(self, reach: Reach | None) -> Tensor:
        """Only this method hands it on, since most results have other values."""
        if reach is None and self.reach is None:
            return self
        copy = self.with_shape(self.shape)
        copy.reach = reach
        return copy

    def with_shape(self, shape: Shape) -> Tensor:
        return Tensor(shape, self.dtype, self.traits, self.registered)

    def with_dtype(self, dtype: DTypes) -> Tensor:
        return Tensor(self.shape, dtype, self.traits, self.registered)

    def with_device(self, device: Device) -> Tensor:
        return Tensor(self.shape, self.dtype, self.traits._replace(device=device), self.registered)

    def with_layout(self, layout: str | None) -> Tensor:
        return Tensor(self.shape, self.dtype, self.traits._replace(layout=layout), self.registered)

    def with_grad(self, grad: bool | None) -> Tensor:
        history = self.history if grad else self.history._replace(saved=())
        traits = Traits(self.device, self.layout, grad, history)
        return Tensor(self.shape, self.dtype, traits, self.registered)

    def with_history(self, history: History) -> Tensor:
        traits = Traits(self.device, self.layout, self.grad, history)
        return Tensor(self.shape, self.dtype, traits, self.registered)

    def describe(self, *, in_full: bool) -> str:
        """The type as an annotation; `in_full` adds what is known of the other parameters."""
        stated: list[markers.Marker] = []
        if in_full and self.device.type not in (None, GPU.type):
            stated.append(markers.Device(self.device))
        if in_full and self.layout not in (None, "strided"):
            stated.append(markers.Layout(self.layout))
        if in_full and self.grad is not None and not self.dtype <= BOOL | INTEGER:
            stated.append(markers.RequiresGrad if self.grad else markers.NoGrad)
        return render(
            self.dtype - {"complex32"} or self.dtype, " ".join(map(repr, self.shape)), stated
        )

    def __repr__(self) -> str:
        return self.describe(in_full=False)
