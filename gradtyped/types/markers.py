"""The markers that state a tensor's device, layout and gradient."""

import enum
import re
from dataclasses import dataclass
from typing import Final, TypeAlias

from gradtyped.types.errors import AnnotationError

LAYOUTS = (
    "strided",
    "sparse_coo",
    "sparse_csr",
    "sparse_csc",
    "sparse_bsr",
    "sparse_bsc",
    "jagged",
)
_DEVICE = re.compile(
    r"(cpu|cuda|mps|meta|xpu|xla|hpu|ipu|mtia|maia|npu|mlu|musa|hip|vulkan|lazy|privateuseone)"
    r"(?::(\d{1,3}))?"
)


@dataclass(frozen=True, init=False, repr=False)
class Device:
    """`Device("cuda")` is any CUDA device, and `Device("cuda:1")` is that one."""

    type: str
    index: int | None

    def __init__(self, device: object) -> None:
        found = _DEVICE.fullmatch(str(device))
        if found is None:
            raise AnnotationError(f"{device!r} is not a device: write 'cpu', 'cuda' or 'cuda:1'")
        object.__setattr__(self, "type", found[1])
        # A CPU tensor never reports an index.
        indexed = found[2] is not None and found[1] != "cpu"
        object.__setattr__(self, "index", int(found[2]) if indexed else None)

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        return f'Device("{self}")'


@dataclass(frozen=True, init=False, repr=False)
class Layout:
    """`Layout(torch.strided)`, `Layout(torch.sparse_coo)`, and so on."""

    name: str

    def __init__(self, layout: object) -> None:
        name = str(layout).removeprefix("torch.")
        if name not in LAYOUTS:
            known = ", ".join(f"torch.{known}" for known in LAYOUTS)
            raise AnnotationError(f"{layout!r} is not a layout: write one of {known}")
        object.__setattr__(self, "name", name)

    def __repr__(self) -> str:
        return f"Layout(torch.{self.name})"


class Flag(enum.Enum):
    RequiresGrad = enum.auto()
    NoGrad = enum.auto()
    SameDevice = enum.auto()

    def __repr__(self) -> str:
        return self.name


RequiresGrad: Final = Flag.RequiresGrad
NoGrad: Final = Flag.NoGrad
SameDevice: Final = Flag.SameDevice

Marker: TypeAlias = Device | Layout | Flag
