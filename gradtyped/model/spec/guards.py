"""What a layer refuses while it is still a spec."""

from typing import Any

from torch.nn import Module

from gradtyped.model.errors import UninitializedError
from gradtyped.model.spec.tensor import is_spec
from gradtyped.model.spec.walk import own_tensors


class Listing(dict[str, Any]):
    """A destination for `state_dict` that asks only for the keys, so a spec may fill it."""


def holds_spec(module: Module) -> bool:
    return any(is_spec(tensor) for _, tensor in own_tensors(module))


def refuse_spec(module: Module, action: str, prefix: str = "") -> None:
    if holds_spec(module):
        name = type(module).__name__
        place = f"{prefix.removesuffix('.')} ({name})" if prefix else f"this {name}"
        raise UninitializedError(f"{place} is a spec without values, so it cannot {action}")


def guard_forward(module: Module) -> None:
    """Refuse a call before `forward` starts, since it may write to a buffer before it fails."""
    if holds_spec(module) and _refuse_forward not in module._forward_pre_hooks.values():
        module.register_forward_pre_hook(_refuse_forward)


def release_forward(module: Module) -> None:
    hooks = module._forward_pre_hooks
    for key in [key for key, hook in hooks.items() if hook is _refuse_forward]:
        del hooks[key]


def _refuse_forward(module: Module, inputs: object) -> None:
    refuse_spec(module, "run")
