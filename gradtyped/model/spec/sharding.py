"""Specs and models whose tensors are spread over ranks.

`torch.distributed.tensor` is slow to import, so that waits until a `DTensor` turns up.
"""

import zlib
from collections.abc import Mapping
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.nn import Module

from gradtyped.model.errors import SpecError
from gradtyped.model.spec.tensor import is_spec, local_part
from gradtyped.model.spec.walk import named_tensors


def is_distributed(tensor: object) -> bool:
    return hasattr(tensor, "_local_tensor") and isinstance(tensor, Tensor)


def is_sharded(module: Module) -> bool:
    return any(is_distributed(tensor) for _, tensor in named_tensors(module))


def gathered(tensor: Any) -> Tensor:
    """The whole of a tensor. For a `DTensor`, every rank must ask."""
    whole: Tensor = tensor.full_tensor() if is_distributed(tensor) else tensor
    return whole


def own_part(whole: Tensor, like: Any) -> Tensor:
    """A copy of the part of `whole` that this rank holds of the `DTensor` `like`."""
    from torch.distributed.tensor import distribute_tensor

    spread = distribute_tensor(whole, like.device_mesh, like.placements, src_data_rank=None)
    return spread.to_local().clone(memory_format=torch.contiguous_format)


def distribute_like(local: Tensor, like: Any) -> Tensor:
    if not is_distributed(like):
        return local
    from torch.distributed.tensor import DTensor

    return DTensor.from_local(
        local, like.device_mesh, like.placements, shape=like.shape, stride=like.stride()
    )


def refresh(model: Module) -> None:
    """Have FSDP take up the new parameters, as it does after `model.to(...)`."""
    model._apply(lambda tensor: tensor)  # type: ignore[no-untyped-call]


def refuse_disagreement(named: list[tuple[str, Tensor]], built: Mapping[Any, Any]) -> None:
    """What every rank holds whole must be the same on all. Every rank must call this.

    `built` has the new tensor for the id of each one in the spec.
    """
    mesh = next(built[id(one)] for _, one in named if is_distributed(one)).device_mesh
    # A spec's tensors follow from the seed. Others have the values that each rank gave them.
    kept = {key: built[id(one)] for key, one in named if not is_spec(one)}
    everything = {key: one for key, one in kept.items() if not one.is_meta}
    differing = set[str]()
    for dim in range(mesh.ndim if everything else 0):
        sums = {key: _checksum(one) for key, one in everything.items() if _is_whole(one, mesh, dim)}
        reports: list[Any] = [None] * mesh.size(dim)
        dist.all_gather_object(reports, (sums, differing), group=mesh.get_group(dim))
        for theirs, known in reports:
            differing = differing | known | {key for key in sums if theirs.get(key) != sums[key]}
    if differing:
        raise SpecError(
            f"{min(differing)} has other values on other ranks: build its module inside "
            "`with gt.deferred():`, or give a rank its own values after initialising"
        )


def _is_whole(tensor: Any, mesh: Any, dim: int) -> bool:
    if not is_distributed(tensor):
        return True
    return bool(tensor.device_mesh == mesh and tensor.placements[dim].is_replicate())


def _checksum(tensor: Tensor) -> int:
    flat = local_part(tensor.detach()).to_dense().cpu().flatten()
    bytes_ = flat.clone(memory_format=torch.contiguous_format).view(torch.uint8)
    return zlib.crc32(bytes_.numpy().data)
