"""What CUDA refuses and the CPU takes. Operators go by their names, without a trailing `_`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor

from .places import ANYWHERE, CPU, FETCHED, Place, is_cpu, is_gpu, name_of, place_of, tensors_in


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# They read only the shape, the dtype or the values of their other arguments.
LED_BY_THE_FIRST = names(
    """copy fill view_as expand_as reshape_as resize_as is_same_size is_set_to result_type set new
    new_empty new_empty_strided new_full new_ones new_tensor new_zeros module_load __deepcopy__
    _has_compatible_shallow_copy_type tensor_split split split_with_sizes __setstate__
    broadcast_tensors atleast_1d atleast_2d atleast_3d _foreach_copy
    as_strided_scatter diagonal_scatter select_scatter slice_scatter"""
)
# Their integer arguments are lengths, which may stay on the CPU.
_WITH_LENGTHS = names("lstm gru rnn_tanh rnn_relu ctc_loss")
# They take no number from the CPU.
_JOINING = names("cat concat concatenate stack hstack vstack dstack column_stack row_stack")
_INDEXING = names("__getitem__ __setitem__ index_put")
_FOR_FLOATS = names(
    """addbmm addmm addmv avg_pool1d avg_pool2d avg_pool3d baddbmm bilinear bmm conv1d conv2d conv3d
    conv_transpose1d conv_transpose2d conv_transpose3d dot inner linalg_matmul linalg_multi_dot
    linear local_response_norm matmul __matmul__ __rmatmul__ max_pool2d max_pool3d mm mv tensordot
    vdot"""
)
_NOT_IN_HALF = names("angle histc igamma igammac special_gammainc special_gammaincc")
_NOT_ON_CUDA = names("histogram histogramdd")
HALVES = (torch.float16, torch.bfloat16)


def refusal(code: str, message: str, kind: type[Exception] = RuntimeError) -> Exception:
    error = kind(message)
    vars(error)["gradtyped_code"] = code
    return error


def common_place(name: str, writes: bool, args: Sequence[Any], tensors: list[Tensor]) -> Place:
    """Where the result is. Raises if the operands cannot meet."""
    if name in _INDEXING:
        return _indexed(name, *args[:3])
    if name in _WITH_LENGTHS:
        tensors = [tensor for tensor in tensors if tensor.is_floating_point()]
    placed = [(tensor, place_of(tensor)) for tensor in tensors]
    known = [(tensor, place) for tensor, place in placed if place != ANYWHERE]
    gpus = [place for _, place in known if is_gpu(place)]
    if not gpus:
        is_fetched = any(place == FETCHED for _, place in known)
        return ANYWHERE if len(known) < len(placed) else FETCHED if is_fetched else CPU
    # A kernel takes a number from the CPU along, but cannot write to one.
    written = tensors[0] if writes else None
    strict = name in _JOINING
    others = [
        place
        for tensor, place in known
        if place != gpus[0] and (is_gpu(place) or tensor.ndim or strict or tensor is written)
    ]
    if not others:
        return gpus[0]
    are_numbers = all(
        tensor.ndim == 0 or (tensor.numel() == 1 and not tensor.is_floating_point())
        for tensor, place in known
        if place != known[0][1]
    )
    if are_numbers and not (strict or _is_pointwise(name)):  # Such as a size, or a fill value.
        return known[0][1] if tensors[0].ndim else ANYWHERE
    raise _mixed(name, gpus[0], others[0])


def _indexed(name: str, tensor: Tensor, index: object = (), value: object = None) -> Place:
    place = place_of(tensor)
    # An integer without axes selects, as a Python int does.
    indices = [each for each in tensors_in(index) if each.ndim or each.dtype is torch.bool]
    for other in map(place_of, indices) if place != ANYWHERE else ():
        if is_gpu(other) and other != place:
            raise refusal(
                "tensor-device",
                "indices should be either on cpu or on the same device as the indexed tensor "
                f"({name_of(place)})",
            )
    # Without tensors among the indices it is a copy, which crosses devices.
    if indices and isinstance(value, Tensor) and value.numel() > 1:
        other = place_of(value)
        if ANYWHERE not in (place, other) and name_of(place) != name_of(other):
            raise _mixed(name, place, other)
    return place


def check_kernel(name: str, tensors: list[Tensor], generator: object, place: Place) -> None:
    if isinstance(generator, torch.Generator) and place != ANYWHERE:
        wanted, found = "cpu" if is_cpu(place) else "cuda", generator.device.type
        if wanted != found:
            message = f"Expected a '{wanted}' device type for generator but found '{found}'"
            raise refusal("tensor-device", message)
    if is_gpu(place) and tensors:
        if name in _NOT_ON_CUDA:
            message = f"Could not run 'aten::{name}' with arguments from the 'CUDA' backend"
            raise refusal("tensor-device", message, NotImplementedError)
        dtype = tensors[0].dtype
        is_whole = not (dtype.is_floating_point or dtype.is_complex)
        lacks = is_whole if name in _FOR_FLOATS else name in _NOT_IN_HALF and dtype in HALVES
        if lacks and all(tensor.numel() for tensor in tensors):
            message = f'"{name.strip("_")}_cuda" not implemented for {dtype}'
            raise refusal("tensor-dtype", message, NotImplementedError)


def _mixed(name: str, one: Place, other: Place) -> Exception:
    return refusal(
        "tensor-device",
        "Expected all tensors to be on the same device, but found at least two devices, "
        f"{name_of(one)} and {name_of(other)}, in {name.strip('_')}",
    )


@cache
def _is_pointwise(name: str) -> bool:
    if name.startswith("__"):  # An operator, such as `__rsub__`.
        return True
    packet = getattr(torch.ops.aten, name, None)
    overloads = (getattr(packet, each) for each in packet.overloads()) if packet else ()
    return any(torch.Tag.pointwise in overload.tags for overload in overloads)
