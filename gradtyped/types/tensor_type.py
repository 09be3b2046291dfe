"""A tensor type: five parameters, each of which may be left out."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self, TypeVar

from gradtyped.types.dtypes import ANY, BY_CLASS_NAME, DTypes
from gradtyped.types.errors import AnnotationError
from gradtyped.types.markers import Device, Flag, Layout, Marker
from gradtyped.types.shapes import Axis, parse_shape

T = TypeVar("T")


@dataclass(frozen=True)
class TensorType:
    """What an annotation states. The defaults state nothing, as a bare `Tensor` does."""

    axes: tuple[Axis, ...] = parse_shape("...")
    dtypes: DTypes = ANY
    device: Device | None = None
    layout: Layout | None = None
    requires_grad: bool | None = None
    same_device: bool = False

    @classmethod
    def parse(cls, dtype: DTypes, shape: str, markers: Iterable[Marker] = ()) -> Self:
        return cls(parse_shape(shape), dtype).marked(markers)

    def marked(self, markers: Iterable[Marker]) -> Self:
        result = self
        for marker in markers:
            if isinstance(marker, Device):
                result = replace(result, device=_once("device", result.device, marker))
            elif isinstance(marker, Layout):
                result = replace(result, layout=_once("layout", result.layout, marker))
            elif marker is Flag.SameDevice:
                result = replace(result, same_device=True)
            else:
                wanted = _once("gradient", result.requires_grad, marker is Flag.RequiresGrad)
                result = replace(result, requires_grad=wanted)
        return result

    def nested_in(self, dtype: DTypes, shape: str) -> Self:
        """The meaning of `Float[Inner, "batch"]`: outer dims first, and the shared dtypes."""
        if not dtype & self.dtypes:
            raise AnnotationError("the inner and outer types have no dtype in common")
        axes = parse_shape(f"{shape} {self.shape_text}")
        return replace(self, axes=axes, dtypes=dtype & self.dtypes)

    @property
    def shape_text(self) -> str:
        return " ".join(axis.text for axis in self.axes)

    @property
    def markers(self) -> tuple[Marker, ...]:
        gradient = {True: Flag.RequiresGrad, False: Flag.NoGrad, None: None}[self.requires_grad]
        stated = self.device, self.layout, gradient, Flag.SameDevice if self.same_device else None
        return tuple(marker for marker in stated if marker is not None)

    def __str__(self) -> str:
        return render(self.dtypes, self.shape_text, self.markers)


def render(dtype: DTypes, shape: str, markers: Iterable[Marker] = ()) -> str:
    """Write a type as an annotation, under the narrowest class that holds its dtypes."""
    holders = (name for name, members in BY_CLASS_NAME.items() if dtype <= members)
    name = min(holders, key=lambda name: len(BY_CLASS_NAME[name]), default="Shaped")
    return f'{name}[Tensor, "{shape}"{"".join(f", {marker!r}" for marker in markers)}]'


def _once(parameter: str, stated: T | None, new: T) -> T:
    if stated is not None and stated != new:
        raise AnnotationError(f"the {parameter} is stated twice, in two ways: keep one marker")
    return new
