"""The checker's picture of a tensor, and of the values that describe one."""

from __future__ import annotations

import enum
from typing import TYPE_CHECKING, NamedTuple

from gradtyped.checker.sizes.dims import Dim, next_serial
from gradtyped.checker.sizes.shapes import Shape, rank_of, unknown_shape
from gradtyped.checker.values.graphs import Step, Storage, common_step
from gradtyped.checker.values.reach import Reach
from gradtyped.types import markers
from gradtyped.types.dtypes import ANY, BOOL, INTEGER, DTypes
from gradtyped.types.tensor_type import render

if TYPE_CHECKING:
    from gradtyped.checker.state.findings import Finding, Site


class Placement(enum.Enum):
    """How a tensor came to be on its device."""

    FIXED = enum.auto()  # The code names the device, or nothing is known.
    DEFAULT = enum.auto()  # Made without `device=`.
    MOVABLE = enum.auto()  # A module's weight, or a device that the program chooses.
    ARGUMENT = enum.auto()  # Wherever the caller has it, which is taken to be with the weights.


class Device:
    """`cause` says what has kept a tensor on the CPU, or has put it on a GPU whatever the choice.

    `origin` made a tensor without `device=`. `suspect` is the report on the operation that met
    such a tensor, which a later move shows to be meant for the CPU. If only one path has made it,
    `forks` counts the conditions that were open where the paths met.
    """

    __slots__ = ("cause", "forks", "index", "origin", "placement", "suspect", "type", "was_moved")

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
        self.origin: Site | None = None
        self.suspect: Finding | None = None
        self.forks: int | None = None
        self.was_moved = False

    @property
    def is_gpu(self) -> bool:
        return self.type not in (None, "cpu", "meta")

    @property
    def is_a_choice(self) -> bool:
        """Whether the program would take the CPU on a machine without a GPU."""
        return self.type == GPU.type

    @property
    def may_move(self) -> bool:
        """Whether it is a GPU, or stands for any device."""
        is_free = self.placement in (Placement.MOVABLE, Placement.ARGUMENT)
        return self.is_gpu or (is_free and self.type is None)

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
ARGUMENT_DEVICE = Device(None, placement=Placement.ARGUMENT)
# The same, for a sum or a loss. It is no caller's scalar or lengths, which may be on the CPU.
REDUCED_DEVICE = Device(None, placement=Placement.ARGUMENT)
DEFAULT_DEVICE = Device("cpu", placement=Placement.DEFAULT)
CPU = Device("cpu")
# Where a program that may choose a GPU is taken to run, if it does not say of which make.
GPU = Device("the GPU", placement=Placement.MOVABLE)
# The same, where the program has asked torch for it, so that its type is a GPU's too.
ACCELERATOR = Device(GPU.type, placement=GPU.placement)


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


class Strides(NamedTuple):
    """How a tensor lies in memory.

    `places` numbers the items of its shape from the outermost in, and None means that they are in
    order. An item has None for an unknown place, or `REPEATED` if it was expanded. `gaps` are the
    places of which a part is certainly left out, and with `is_dense` nothing is.
    """

    places: tuple[int | None, ...] | None
    gaps: frozenset[int]
    is_dense: bool


REPEATED = -1
ROW_MAJOR = Strides(None, frozenset(), True)


class History(NamedTuple):
    """What is certain of where a tensor comes from.

    `saved` stands for the earliest operations behind it that save something. Two graphs that
    share any such operation share one of those.
    """

    is_leaf: bool = False  # Or a view of one.
    is_spec: bool = False
    saved: tuple[Saved, ...] = ()
    strides: Strides | None = None
    was_trainable: bool = False  # A parameter, before code that may have frozen it.
    is_inference: bool = False
    is_piece: bool = False  # One of the views that `split` or `unbind` gives, or a view of one.
    softmax_axis: int | None = None  # Counted from the end.
    is_view: bool = False  # A rule says so of its result, which then gets its operand's storage.

    def shared_with(self, other: History) -> History:
        if self == other:
            return self
        return History(
            self.is_leaf and other.is_leaf,
            self.is_spec and other.is_spec,
            tuple(one for one in self.saved if one in other.saved),
            self.strides if self.strides == other.strides else None,
            self.was_trainable and other.was_trainable,
            self.is_inference and other.is_inference,
            self.is_piece and other.is_piece,
            self.softmax_axis if self.softmax_axis == other.softmax_axis else None,
        )


NO_HISTORY = History()


class Traits(NamedTuple):
    """What a result takes from its inputs unless a rule says otherwise. None is unknown."""

    device: Device = UNKNOWN_DEVICE
    layout: str | None = None
    grad: bool | None = None
    history: History = NO_HISTORY


class Tensor:
    """Five parameters, each possibly unknown. A `registered` tensor moves with its module.

    `storage` and `step` belong to this very tensor, so a copy made by a `with_` method has neither.
    """

    __slots__ = (
        *("_storage", "device", "dtype", "grad", "history", "layout", "registered", "serial"),
        *("reach", "shape", "step"),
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
        self.step: Step | None = None
        self._storage: Storage | None = None

    @property
    def storage(self) -> Storage:
        if self._storage is None:
            self._storage = Storage()
        return self._storage

    @storage.setter
    def storage(self, shared: Storage) -> None:
        self._storage = shared

    def succeed(self, earlier: Tensor) -> None:
        """Be what a change in place has made of `earlier`."""
        self._storage = earlier.storage
        self.step = None if self.grad is False else earlier.step

    def standing_for(self, a: Tensor, b: Tensor) -> Tensor:
        """This join of two tensors, which may be `a` itself, with what both of them share."""
        step = common_step(a.step, b.step)
        joined = self.with_grad(self.grad) if self is a and step not in (a.step, None) else self
        joined.step = step
        if a.storage is b.storage:
            joined.storage = a.storage
        else:
            joined.storage.is_one_of_many = True
        return joined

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
