"""Data from outside: unknown, but any tensor that it is or holds is on a known device.

What is known of its contents is one of its parts, so code that may change it makes that unknown.
"""

from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.shapes import Variadic
from gradtyped.checker.values.core import Unknown, Value
from gradtyped.checker.values.tensors import Device, Tensor, Traits

_CONTENTS = "[contents]"


def from_outside(device: Device, batch: Dim | None = None) -> Unknown:
    """A loader's `batch` holds no arrays, and its size is the first axis of each tensor."""

    def content() -> Unknown:
        shape = None if batch is None else (batch, Variadic())
        return Unknown().if_a_tensor(Tensor(shape, traits=Traits(device)))

    data = content()
    data.place = device if device.may_move else None
    data.attributes[_CONTENTS], data.is_input = content(), batch is not None
    return data


def origin_of(value: Value) -> tuple[Device, Dim | None] | None:
    """The arguments with which `from_outside` gives another like it, if it is such data."""
    contents = value.attributes.get(_CONTENTS) if type(value) is Unknown else None
    if contents is None or (tensor := contents.tensor_so_far) is None:
        return None
    return tensor.device, tensor.shape[0] if isinstance(tensor.shape[0], Dim) else None


def was_moved(value: Value) -> bool:
    """Then it is no array, so what takes it for one has found a tensor."""
    return (origin := origin_of(value)) is not None and origin[0].may_move


def piece_of(data: Unknown, key: str | int, *, may_be_a_row: bool = False) -> Unknown:
    """An item of an unknown value."""
    origin = origin_of(data)
    if origin is None:
        return data.part(key)
    device, batch = origin
    piece = from_outside(device, None if may_be_a_row else batch)
    piece.is_input = data.is_input
    return data.attributes.setdefault((key,), piece)
