"""What a layer refuses while it is still a spec."""

from typing import Any

from torch.nn import Module

from gradtyped.model.errors import UninitializedError
from gradtyped.model.spec import constructors
from gradtyped.model.spec.tensor import is_spec

# Its key among a module's hooks, to which torch gives numbers from 0 up.
_GUARD = -1


class Listing(dict[str, Any]):
    """A destination for `state_dict` that asks only for the keys, so a spec may fill it."""


def holds_spec(module: Module) -> bool:
    return any(map(is_spec, (*module._parameters.values(), *module._buffers.values())))


def refuse_spec(module: Module, action: str, prefix: str = "") -> None:
    """In a constructor, what is done to a spec is recorded instead."""
    if holds_spec(module) and constructors.current() is None:
        name = type(module).__name__
        place = f"{prefix.removesuffix('.')} ({name})" if prefix else f"this {name}"
        raise UninitializedError(f"{place} is a spec without values, so it cannot {action}")


def guard_forward(module: Module) -> None:
    """Refuse a call before `forward` starts, since it may write to a buffer before it fails."""
    if holds_spec(module):
        module._forward_pre_hooks.setdefault(_GUARD, refuse_forward)


def release_forward(module: Module) -> None:
    if _GUARD in module._forward_pre_hooks:
        del module._forward_pre_hooks[_GUARD]


def refuse_forward(module: Module, inputs: object) -> None:
    refuse_spec(module, "run")
